#pragma once

#include "codegen/cpu/target.hpp"
#include "runtime/core/backend.hpp"

#include <weft/runtime/device.hpp>

namespace weft::runtime {

std::unique_ptr<Backend> make_cpu_backend(const codegen::cpu::Target& target, const DeviceOptions& options);

DeviceInfo describe_cpu();

} // namespace weft::runtime
