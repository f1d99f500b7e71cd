#pragma once

#include <cstdint>

/// The body of a saved graph consists of these lists, in order: kernels, parameter values, names, arrays and
/// operations. Entries reference each other by list index.
namespace weft::runtime::saved {

enum class ArrayKind : std::uint8_t { Ordinary, Counts, Row, End };
enum class ArgumentKind : std::uint8_t { Constant, Parameter, Array, End };
enum class OperationKind : std::uint8_t { Launch, Copy, Fill, Repeat, End };

} // namespace weft::runtime::saved
