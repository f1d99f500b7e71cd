#pragma once

#include <weft/kernels/primitives.hpp>

/// Helpers for the primitives. Element types are known only at run time, so kernels use dynamic values.
namespace weft::primitives {

using dynamic::Value;

/// Adds an array parameter to the kernel being traced.
class ArrayParameter {
public:
    ArrayParameter(Type type, bool writable, int rank = 1, ir::SymbolKind kind = ir::SymbolKind::Array)
        : array_(dynamic::add_parameter({{}, kind, type, rank, writable})) {}

    Value size(int dimension = 0) const { return array_.extent(dimension); }
    dynamic::ElementRef at(const std::vector<Value>& indices, Location location = Location::here()) const {
        return {array_, indices, location};
    }
    Value operator[](const Value& index) const { return at({index}).load(); }

private:
    dynamic::ArrayRef array_;
};

inline Value add_value_parameter(Type type) {
    return dynamic::load_argument(dynamic::add_parameter({.type = type}));
}

inline bool is_gpu(const Device& device) {
    return device.threads() == 0;
}

/// Unless `condition` is true, throws a `UserError` that names `function`, `expected` and the types of
/// `arguments`.
void check_arguments(bool condition, const char* function, const char* expected,
                     std::initializer_list<AnyArray> arguments);

bool is_numeric_rank_1(const AnyArray& array);
inline bool is_rank_1(const AnyArray& array, std::optional<std::int64_t> size = {}) {
    return array.shape().size() == 1 && array.size() == size.value_or(array.size());
}

} // namespace weft::primitives
