#pragma once

#include <weft/dsl/error.hpp>

#include <llvm/Support/Error.h>

namespace weft::codegen::cpu {

inline void throw_if_error(llvm::Error error, Location location = Location::here()) {
    if (error) {
        throw InternalError("LLVM: " + llvm::toString(std::move(error)), location);
    }
}

template <class T>
T value_or_throw(llvm::Expected<T> expected, Location location = Location::here()) {
    throw_if_error(expected.takeError(), location);
    return std::forward<T>(*expected);
}

} // namespace weft::codegen::cpu
