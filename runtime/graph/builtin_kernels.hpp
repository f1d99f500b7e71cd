#pragma once

#include "runtime/core/operations.hpp"

/// Built-in operations on row arrays and views. They are implemented as kernels so that they fuse with
/// adjacent launches.
namespace weft::runtime {

/// The first parameter of each kernel is the destination, with element type `type` and rank `rank`: an
/// `Array` if `kind` is `Grid`, and otherwise a `Row`, or a `PerRow` if `rank` is 0.
const AnyKernel& get_copy_kernel(Type type, int rank, Domain::Kind kind = Domain::Kind::EachElement);
const AnyKernel& get_fill_kernel(Type type, int rank, Domain::Kind kind = Domain::Kind::EachElement);

/// Returns a launch that writes the fill value of `array` at and beyond each row's count. `mask` may be null.
Launch make_padding_launch(const StoragePtr& array, const StoragePtr& mask);

} // namespace weft::runtime
