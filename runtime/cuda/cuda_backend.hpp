#pragma once

#include "runtime/core/backend.hpp"

#include <weft/runtime/device.hpp>

namespace weft::runtime {

/// Throws `UserError` with the reason if GPU `ordinal` cannot be used.
std::unique_ptr<Backend> make_cuda_backend(int ordinal, const DeviceOptions& options);

/// Returns one entry per GPU, or a single entry with the reason that there is none.
std::vector<DeviceInfo> list_cuda_devices();

/// Returns the reason that GPU 0 cannot be used, or nothing if it is usable or absent.
std::optional<std::string> diagnose_gpu();

} // namespace weft::runtime
