// Sums terms as fixed-point integers, whose addition is associative. Bin `b` counts multiples of the smallest
// subnormal times 2^(b * bin_width), and a term's significand is split into one limb for each bin it spans.

#include "codegen/deterministic/accumulator.hpp"
#include "codegen/passes/rewrite.hpp"

#include <weft/dsl/builtins.hpp>

#include <format>
#include <limits>

namespace weft::codegen::deterministic {
namespace {

using dynamic::ElementRef;
using dynamic::Value;
using dynamic::Variable;

/// With `SumMethod::HighestBins`, bin `b` maps to slot `b % slot_count`, whose low bits hold the tag
/// `b / slot_count`. A limb with a higher tag replaces the slot's sum, and one with a lower tag is discarded,
/// so each slot ends with the exact sum of its highest bin.
constexpr int tag_bit_count = 5;
constexpr int tag_mask = (1 << tag_bit_count) - 1;

/// A limb has at most 31 bits, or 26 beside a tag, so a slot holds `max_binned_update_count` of them.
struct BinLayout {
    int fraction_bit_count;
    int min_exponent; ///< The exponent of the smallest subnormal.
    int bin_width;
    int limb_count;
    int slot_count;
};

BinLayout get_bin_layout(Scalar term_type, SumMethod method) {
    const bool has_all_bins = method == SumMethod::AllBins;
    return term_type == Scalar::F64 ? BinLayout{52, -1074, 26, 3, has_all_bins ? 81 : 4}
           : has_all_bins           ? BinLayout{23, -149, 8, 1, 32}
                                    : BinLayout{23, -149, 26, 2, 3};
}

class BinAccumulator final : public Accumulator {
public:
    BinAccumulator(ir::Function& function, const SumTarget& target, SumMethod method, bool counts_updates)
        : Accumulator(function, target), layout_(get_bin_layout(get_term_type(), method)),
          has_tags_(method == SumMethod::HighestBins),
          slots_(add_scratch_array("bins", {Scalar::I64, ScratchArray::Scaling::PerElement,
                                            layout_.slot_count * target.type.component_count})),
          non_finite_sums_(add_scratch_array(
              "non_finite", {Scalar::F32, ScratchArray::Scaling::PerElement, target.type.component_count})),
          launch_counter_(counts_updates ? std::optional(add_scratch_array("update_count", {Scalar::I64}))
                                         : std::nullopt) {}

    void begin_thread() override {
        if (launch_counter_) {
            // `ArrayRef::create_local` would reject a kernel whose own local arrays are at the size limit.
            std::vector<ir::Symbol>& symbols = get_function().symbols;
            thread_counter_ = static_cast<int>(symbols.size());
            symbols.push_back({"update_count", ir::SymbolKind::Local, Scalar::I64, 1, true, {1}});
            get_scratch_element(thread_counter_, 0).store(0);
        }
    }

    void end_thread() override {
        if (launch_counter_) {
            get_scratch_element(*launch_counter_, 0)
                .atomic(ir::Op::AtomicAdd, {get_scratch_element(thread_counter_, 0).load()});
        }
    }

    void add_terms(const Value& element, const Value& /*thread*/,
                   const std::vector<std::optional<Value>>& terms) override {
        if (launch_counter_) {
            const ElementRef counter = get_scratch_element(thread_counter_, 0);
            counter.store(counter.load() + 1);
        }
        for (int k = 0; k < std::ssize(terms); ++k) {
            if (terms[k]) {
                add_term(get_scalar_index(element, k), *terms[k]);
            }
        }
    }

    void apply_sum(const Value& element, const ElementRef& destination) const override {
        if (launch_counter_) {
            dynamic::require(get_scratch_element(*launch_counter_, 0).load() <= max_binned_update_count,
                             std::format("received more than {} deterministic atomic additions to {} from "
                                         "one launch",
                                         max_binned_update_count,
                                         get_function().symbols[get_target().symbol].name),
                             {});
        }
        ElementRef component = destination;
        for (int k = 0; k < get_target().type.component_count; ++k, ++component.component) {
            add_to_destination(component, get_target().type.scalar, sum_slots(get_scalar_index(element, k)));
        }
    }

private:
    struct Bin {
        Value index;
        Value sum;
    };

    Value get_scalar_count() const { return dynamic::ArrayRef(non_finite_sums_).extent(0); }
    Value get_scalar_index(const Value& element, int component) const {
        return ((get_scalar_count() / get_target().type.component_count) * component) + element;
    }
    ElementRef get_slot(const Value& scalar_index, const Value& slot) const {
        return get_scratch_element(slots_, (slot * get_scalar_count()) + scalar_index);
    }

    void add_term(const Value& scalar_index, const Value& term) const {
        // A sum of infinities and NaNs does not depend on their order, and overrides any finite bin.
        dynamic::emit_if(~isfinite(term), [&] {
            get_scratch_element(non_finite_sums_, scalar_index)
                .atomic(ir::Op::AtomicAdd, {convert(term, Scalar::F32)});
        });
        const Scalar word_type = get_unsigned_type(get_scalar_size(term.scalar()));
        const Value bits = bitcast(select(isfinite(term), abs(term), 0), word_type);
        // The position of the significand's lowest bit above `min_exponent`.
        const Value position = max(bits >> layout_.fraction_bit_count, 1) - 1;
        const Value significand = bits - (position << layout_.fraction_bit_count);
        const Value narrow_position = convert(position, Scalar::U32);
        const Value first_bin = convert(narrow_position / layout_.bin_width, Scalar::I32);
        const Value shift = convert(narrow_position % layout_.bin_width, word_type);
        for (int k = 0; k < layout_.limb_count; ++k) {
            const Value shifted =
                k == 0 ? significand << shift
                       : (significand >> ((k - 1) * layout_.bin_width)) >> (layout_.bin_width - shift);
            const Value limb = convert(
                k + 1 < layout_.limb_count ? shifted & ((1 << layout_.bin_width) - 1) : shifted, Scalar::I32);
            add_limb(scalar_index, first_bin + k, select(term < 0, -limb, limb));
        }
    }

    void add_limb(const Value& scalar_index, const Value& bin, const Value& limb) const {
        const Value wide_limb = convert(limb, Scalar::I64);
        if (!has_tags_) {
            get_slot(scalar_index, bin).atomic(ir::Op::AtomicAdd, {wide_limb});
            return;
        }
        dynamic::emit_if(limb != 0, [&] {
            const Value tag = convert(bin / layout_.slot_count, Scalar::I64);
            get_slot(scalar_index, bin % layout_.slot_count)
                .update_atomically(Scalar::I64, [&](const Value& old) {
                const Value old_tag = old & tag_mask;
                return select(old_tag > tag, old,
                              select(old_tag == tag, old, tag) + (wide_limb << tag_bit_count));
            });
        });
    }

    /// Emits a loop that calls `visit` on each bin with a nonzero sum, from the last slot to the first.
    template <class Visit>
    void for_each_bin(const Value& scalar_index, const Visit& visit) const {
        const Value slot = dynamic::begin_range(layout_.slot_count - 1, -1, -1);
        const Value word = get_slot(scalar_index, slot).load();
        const Bin bin = has_tags_ ? Bin{(convert(word & tag_mask, Scalar::I32) * layout_.slot_count) + slot,
                                        word >> tag_bit_count}
                                  : Bin{slot, word};
        dynamic::emit_if(bin.sum != 0, [&] { visit(bin); });
        dynamic::end_loop();
    }

    /// Sums the bins in double-double arithmetic, in units of the highest bin so that no partial sum
    /// overflows.
    SplitSum sum_slots(const Value& scalar_index) const {
        const Variable highest_bin(0);
        for_each_bin(scalar_index,
                     [&](const Bin& bin) { highest_bin.set(max(highest_bin.get(), bin.index)); });
        const Variable high(Value::zero(Scalar::F64));
        const Variable low(Value::zero(Scalar::F64));
        for_each_bin(scalar_index, [&](const Bin& bin) {
            const Value unit = make_power_of_two((bin.index - highest_bin.get()) * layout_.bin_width);
            // Each half of the sum converts to f64 exactly.
            const Value low_half = bin.sum & std::numeric_limits<std::uint32_t>::max();
            for (const Value& half_sum : {bin.sum - low_half, low_half}) {
                const SplitSum sum = add_exactly(high.get(), convert(half_sum, Scalar::F64) * unit);
                high.set(sum.high);
                low.set(low.get() + sum.low);
            }
        });
        // The highest bin's unit may be subnormal, so it is applied as two normal factors.
        const Value exponent = (highest_bin.get() * layout_.bin_width) + layout_.min_exponent;
        const auto apply_unit = [&](const Value& value) {
            return value * make_power_of_two(exponent >> 1) * make_power_of_two(exponent - (exponent >> 1));
        };
        const Value non_finite_sum = get_scratch_element(non_finite_sums_, scalar_index).load();
        const SplitSum sum = normalize_sum({high.get(), low.get()});
        return {select(non_finite_sum == 0, apply_unit(sum.high), convert(non_finite_sum, Scalar::F64)),
                apply_unit(sum.low)};
    }

    BinLayout layout_;
    bool has_tags_;
    int slots_;
    int non_finite_sums_;
    std::optional<int> launch_counter_;
    int thread_counter_ = 0;
};

} // namespace

std::unique_ptr<Accumulator> make_bin_accumulator(ir::Function& function, const SumTarget& target,
                                                  SumMethod method, bool counts_updates) {
    return std::make_unique<BinAccumulator>(function, target, method, counts_updates);
}

int count_all_bins(Scalar scalar) {
    return get_bin_layout(get_compute_type(scalar), SumMethod::AllBins).slot_count;
}

} // namespace weft::codegen::deterministic
