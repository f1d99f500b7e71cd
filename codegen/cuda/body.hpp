#pragma once

#include "codegen/lowered_kernel.hpp"

#include <string_view>

namespace weft::codegen::cuda {

/// Returns the types and helper functions that all generated code uses. The text includes no header.
std::string_view get_prelude();

/// Returns the CUDA type of a scalar, or a `Vec` of the components of any other non-struct type.
std::string format_element_type(Type type);

/// Returns the shortest scalar or vector whose repetition gives the bytes of `value`.
Constant find_repeating_unit(const Constant& value);

std::string format_literal(Scalar type, std::uint64_t bits);

/// Truncates `text` and replaces non-alphanumeric characters with '_', so that it cannot inject code.
std::string sanitize_identifier(std::string_view text);

/// Generates the per-thread code of `kernel` as a `__device__` function. An early return or a fault leaves
/// only that function, so it skips no barrier.
std::string generate_body_function(const LoweredKernel& kernel, const std::string& name);

/// The argument expressions of a call to the body. `slots` are 64-bit words or pointers.
struct BodyArguments {
    std::string launch;
    std::string lane;
    std::string row;
    std::string auxiliary; ///< The `count_coordinate` or `sublane_coordinate`.
    std::vector<std::string> slots;
};

/// Generates a statement that calls the body. It requires `fault` to be in scope.
std::string generate_body_call(const LoweredKernel& kernel, const std::string& name,
                               const BodyArguments& arguments);

/// Whether the body function has a parameter for `slot`.
bool is_body_parameter(const Slot& slot);

} // namespace weft::codegen::cuda
