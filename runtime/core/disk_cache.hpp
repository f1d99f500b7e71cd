#pragma once

#include "runtime/core/log.hpp"

#include <functional>
#include <string>
#include <string_view>

namespace weft::runtime {

/// Returns the cached code for `description`. On a miss, calls `compile` and stores the result. `description`
/// must contain every input that affects the code, except the Weft version. I/O errors are treated as misses.
std::string load_or_compile(const Log& log, std::string_view kernel_name, std::string_view description,
                            const std::function<std::string()>& compile);

} // namespace weft::runtime
