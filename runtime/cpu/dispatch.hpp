#pragma once

#include "runtime/cpu/kernel_call.hpp"

namespace weft::runtime::cpu {

/// One step of a CPU schedule. `run` returns after all of its threads have finished.
class Dispatch {
public:
    virtual ~Dispatch() = default;

    virtual void collect_calls(std::vector<KernelCall*>& /*calls*/) {}
    /// Returns false if a kernel faulted.
    virtual bool run() = 0;
};

/// `fused_launches` is a grid launch followed by the launches that are fused with it.
std::unique_ptr<Dispatch> make_grid_dispatch(DeviceState& device, std::span<const Operation> fused_launches);
std::unique_ptr<Dispatch> make_row_dispatch(DeviceState& device, const FusionGroup& group);

void run_grid_once(DeviceState& device, const Launch& launch);

} // namespace weft::runtime::cpu
