// Sums terms that are stored in a linked list per element. The order of a list depends on the order of
// threads, so its terms are summed only with additions that are exact.

#include "codegen/deterministic/accumulator.hpp"

#include <weft/dsl/builtins.hpp>

namespace weft::codegen::deterministic {
namespace {

using dynamic::ElementRef;
using dynamic::Value;
using dynamic::Variable;

/// A record is a vector of unsigned words: the bits of each term, then a link. A link is the index of a
/// record plus 1, or 0 at the end of a list.
class RecordAccumulator final : public Accumulator {
public:
    RecordAccumulator(ir::Function& function, const SumTarget& target)
        : Accumulator(function, target), word_type_(get_unsigned_type(get_scalar_size(get_term_type()))),
          heads_(add_scratch_array("heads", {Scalar::I32, ScratchArray::Scaling::PerElement})),
          records_(add_scratch_array("records", {Type::vector(word_type_, target.type.component_count + 1),
                                                 ScratchArray::Scaling::PerThread, target.update_count})) {}

    void add_terms(const Value& element, const Value& thread,
                   const std::vector<std::optional<Value>>& terms) override {
        const Value thread_count = dynamic::ArrayRef(records_).extent(0) / get_target().update_count;
        const Value index = (thread_count * next_update_index_++) + thread;
        std::vector<Value> words;
        words.reserve(terms.size() + 1);
        for (const std::optional<Value>& term : terms) {
            words.push_back(term ? bitcast(*term, word_type_) : Value::zero(word_type_));
        }
        words.push_back(convert(
            get_scratch_element(heads_, element).atomic(ir::Op::AtomicExchange, {index + 1}), word_type_));
        get_scratch_element(records_, index).store(dynamic::join(words));
    }

    void apply_sum(const Value& element, const ElementRef& destination) const override {
        const Value head = get_scratch_element(heads_, element).load();
        dynamic::emit_if(head != 0,
                         [&] { add_to_destination(destination, get_target().type, sum_list(head)); });
    }

private:
    Value make_zero(Scalar scalar) const { return Value::zero(get_target().type.with_scalar(scalar)); }
    Value convert_to_f64(const Value& words) const {
        return convert(bitcast(words, get_term_type()), Scalar::F64);
    }

    /// Emits a loop that calls `visit` with the bits of the terms in each record of a nonempty list.
    template <class Visit>
    void for_each_record(const Value& head, const Visit& visit) const {
        const Variable link(head);
        dynamic::begin_loop();
        const Value record = get_scratch_element(records_, link.get() - 1).load();
        visit(record.extract_components(0, get_target().type.with_scalar(word_type_)));
        link.set(convert(record[record.size() - 1], Scalar::I32));
        dynamic::continue_while(link.get() != 0);
        dynamic::end_loop();
    }

    SplitSum sum_list(const Value& head) const {
        const Variable high(make_zero(Scalar::F64));
        const Variable low(make_zero(Scalar::F64));
        const Variable record_count(0);
        const Variable max_bits(make_zero(word_type_));
        // Subtracting 1 wraps 0 to the largest word, which excludes it from the minimum.
        const Variable min_bits_minus_one(~make_zero(word_type_));
        for_each_record(head, [&](const Value& words) {
            const Value magnitude_bits = bitcast(abs(bitcast(words, get_term_type())), word_type_);
            max_bits.set(max(max_bits.get(), magnitude_bits));
            min_bits_minus_one.set(min(min_bits_minus_one.get(), magnitude_bits - 1));
            record_count.set(record_count.get() + 1);
            high.set(high.get() + convert_to_f64(words));
        });
        const Value count = convert(record_count.get(), Scalar::F64);
        const Value max_magnitude = convert_to_f64(max_bits.get());
        const auto sum_again = [&] {
            const SplitSum sum = sum_prerounded_terms(head, count, max_magnitude);
            high.set(sum.high);
            low.set(sum.low);
        };
        if (get_term_type() == Scalar::F64) {
            sum_again();
        } else {
            // f64 has 29 more bits than f32, so every partial sum of terms within this range was exact.
            const Value is_exact =
                max_magnitude * count <= convert_to_f64(min_bits_minus_one.get() + 1) * 0x1p28;
            dynamic::emit_if(~fold_components(ir::Op::And, is_exact), sum_again);
        }
        return {high.get(), low.get()};
    }

    /// Demmel and Nguyen's reproducible summation with two folds. Adding and subtracting a large offset
    /// rounds each term to a multiple of the offset's ulp, and `count` such multiples have an exact sum.
    SplitSum sum_prerounded_terms(const Value& head, const Value& count, const Value& max_magnitude) const {
        // The scaled terms are below 4, so the offsets cannot overflow.
        const Value exponent =
            clamp(convert(bitcast(max_magnitude, Scalar::U64) >> 52, Scalar::I32) - 1023, -1022, 1022);
        const Value scale = make_power_of_two(-exponent);
        const Value high_offset = count * 16;
        const Value low_offset = count * count * 0x1p-46;
        const Variable high(make_zero(Scalar::F64));
        const Variable low(make_zero(Scalar::F64));
        for_each_record(head, [&](const Value& words) {
            const Value term = convert_to_f64(words) * scale;
            const Value high_part = (term + high_offset) - high_offset;
            high.set(high.get() + high_part);
            low.set(low.get() + (((term - high_part) + low_offset) - low_offset));
        });
        const SplitSum sum = normalize_sum({high.get(), low.get()});
        return {sum.high * make_power_of_two(exponent), sum.low * make_power_of_two(exponent)};
    }

    Scalar word_type_;
    int heads_;
    int records_;
    int next_update_index_ = 0;
};

} // namespace

std::unique_ptr<Accumulator> make_record_accumulator(ir::Function& function, const SumTarget& target) {
    return std::make_unique<RecordAccumulator>(function, target);
}

} // namespace weft::codegen::deterministic
