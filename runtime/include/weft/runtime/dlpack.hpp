#pragma once

#include <weft/runtime/stream.hpp>

#include <optional>

struct DLManagedTensor;
struct DLManagedTensorVersioned;

#pragma GCC visibility push(default)

/// Zero-copy exchange of arrays with DLPack libraries such as NumPy, PyTorch and JAX.
namespace weft {

/// Exports `array` as a DLPack 1.x tensor, which keeps it alive until the tensor's deleter is called. Vector
/// and matrix components become trailing dimensions. If `consumer` is set, it waits for the device's default
/// stream and the call does not block; otherwise the call synchronizes the device.
DLManagedTensorVersioned* to_dlpack_versioned(const AnyArray& array,
                                              const std::optional<Stream>& consumer = {});

/// Synchronizes the device and exports `array` in the format before DLPack 1.0. That format has no read-only
/// flag, so a read-only `array` is a `UserError`.
DLManagedTensor* to_dlpack(const AnyArray& array);

/// These take ownership of `tensor` on success, and call its deleter when no array or graph references it. A
/// vector or matrix `type` folds the trailing dimensions into the element type. On a GPU, request `tensor`
/// from its producer for the stream `Stream::default_of(device).handle()`.
AnyArray from_dlpack(const Device& device, DLManagedTensorVersioned* tensor, std::optional<Type> type = {});
AnyArray from_dlpack(const Device& device, DLManagedTensor* tensor, std::optional<Type> type = {});

} // namespace weft

#pragma GCC visibility pop
