#include "codegen/deterministic/accumulator.hpp"

#include <weft/dsl/builtins.hpp>

#include <format>
#include <limits>

namespace weft::codegen::deterministic {

using dynamic::ElementRef;
using dynamic::Value;

int Accumulator::add_scratch_array(const char* name, const ScratchArray& array) {
    scratch_arrays_.push_back(array);
    function_->symbols.push_back({std::format("{}.{}", function_->symbols[target_.symbol].name, name),
                                  ir::SymbolKind::Array, array.type, 1, true});
    return static_cast<int>(function_->symbols.size()) - 1;
}

ElementRef get_scratch_element(int symbol, const Value& index) {
    return {dynamic::ArrayRef(symbol), {index}, {}};
}

Value make_power_of_two(const Value& exponent) {
    return bitcast(convert(max(exponent + 1023, 0), Scalar::I64) << 52, Scalar::F64);
}

SplitSum add_exactly(const Value& a, const Value& b) {
    const Value sum = a + b;
    const Value rounded_b = sum - a;
    return {sum, (a - (sum - rounded_b)) + (b - rounded_b)};
}

SplitSum normalize_sum(const SplitSum& sum) {
    return add_exactly(sum.high, select(abs(sum.high) < std::numeric_limits<double>::infinity(), sum.low, 0));
}

void add_to_destination(const ElementRef& destination, Type type, const SplitSum& sum) {
    const Value initial = destination.load(type);
    const auto [high, error] = add_exactly(convert(initial, Scalar::F64), sum.high);
    const Value total =
        type.scalar == Scalar::F64 ? normalize_sum({high, error + sum.low}).high : convert(high, type.scalar);
    const Value is_nan = dynamic::apply(ir::Op::Ne, {total, total});
    destination.store(
        select(sum.high == 0, initial, select(is_nan, std::numeric_limits<double>::quiet_NaN(), total)));
}

} // namespace weft::codegen::deterministic
