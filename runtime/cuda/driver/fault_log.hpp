#pragma once

#include "runtime/cuda/driver/context.hpp"
#include "runtime/cuda/plan.hpp"

namespace weft::runtime::cuda {

/// The device's fault record, and the launch metadata needed to format its message. A kernel that fails a
/// check writes the record and returns, so the context stays usable.
class FaultLog {
public:
    /// A launch that can still fault. The log retains it until the launch is known to be complete.
    struct Origin {
        int id = 0;
        Launch launch; ///< Has no arguments, so it retains no arrays.
        LoweredPtr kernel;
    };

    /// `stream` is used to read and clear the record.
    FaultLog(std::shared_ptr<PrimaryContext> context, std::shared_ptr<CUstream_st> stream);

    CUdeviceptr address() const { return to_device_pointer(record_.get()); }

    std::shared_ptr<const Origin> register_launch(const Binding& binding);

    /// Synchronizes `stream`. If there is a fault, clears it and throws `KernelFault`.
    void synchronize(CUstream stream);

private:
    std::atomic_ref<int> get_host_flag() const {
        return std::atomic_ref(*reinterpret_cast<int*>(host_flag_.get()));
    }
    codegen::cuda::Fault read_record() const;
    void clear_record() const;
    void collect_faults();

    std::shared_ptr<PrimaryContext> context_;
    std::shared_ptr<CUstream_st> stream_;
    std::shared_ptr<std::byte> record_;
    std::shared_ptr<std::byte> host_flag_;
    std::mutex mutex_;
    std::map<int, std::shared_ptr<const Origin>> origins_;
    std::size_t collection_threshold_ = 0;
    std::uint32_t next_id_ = 0;
    std::optional<std::string> pending_;
};

} // namespace weft::runtime::cuda
