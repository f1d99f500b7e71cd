#include "runtime/cuda/driver/fault_log.hpp"

#include "runtime/graph/faults.hpp"

#include <utility>

namespace weft::runtime::cuda {

using codegen::cuda::Fault;

namespace {

/// The number of launches that may be registered before the log synchronizes to erase the completed ones.
constexpr std::size_t collection_interval = 4096;

} // namespace

FaultLog::FaultLog(std::shared_ptr<PrimaryContext> context, std::shared_ptr<CUstream_st> stream)
    : context_(std::move(context)), stream_(std::move(stream)), record_(context_->allocate(sizeof(Fault))),
      host_flag_(context_->allocate_pinned(sizeof(int))), collection_threshold_(collection_interval) {
    const PrimaryContext::Scope scope(*context_);
    clear_record();
}

std::shared_ptr<const FaultLog::Origin> FaultLog::register_launch(const Binding& binding) {
    const std::scoped_lock lock(mutex_);
    if (origins_.size() >= collection_threshold_) {
        collect_faults();
    }
    while (origins_.contains(static_cast<int>(next_id_))) {
        ++next_id_;
    }
    const int id = static_cast<int>(next_id_++);
    const Launch metadata{binding.launch->kernel, binding.launch->kind, binding.launch->dimensions};
    return origins_[id] = std::make_shared<Origin>(Origin{id, metadata, binding.kernel});
}

void FaultLog::synchronize(CUstream stream) {
    const PrimaryContext::Scope scope(*context_);
    get_driver().StreamSynchronize(stream);
    const std::scoped_lock lock(mutex_);
    if (get_host_flag() != 0) {
        collect_faults();
    }
    if (const std::optional<std::string> message = std::exchange(pending_, std::nullopt)) {
        throw KernelFault(*message);
    }
}

Fault FaultLog::read_record() const {
    Fault fault;
    get_driver().MemcpyDtoHAsync(&fault, address(), sizeof(Fault), stream_.get());
    get_driver().StreamSynchronize(stream_.get());
    return fault;
}

/// Clears the flag before the record, because a kernel sets the flag only after claiming the cleared record.
void FaultLog::clear_record() const {
    get_host_flag() = 0;
    const Fault empty{.host_flag = reinterpret_cast<int*>(host_flag_.get())};
    get_driver().MemcpyHtoDAsync(address(), &empty, sizeof(Fault), stream_.get());
    get_driver().StreamSynchronize(stream_.get());
}

/// Moves any fault to `pending_` and erases completed launches. It synchronizes every stream, because the
/// kernel that claimed the record may still be writing it.
void FaultLog::collect_faults() {
    std::vector<int> completed_ids;
    for (const auto& [id, origin] : origins_) {
        if (origin.use_count() == 1) {
            completed_ids.push_back(id);
        }
    }
    const PrimaryContext::Scope scope(*context_);
    context_->wait_until_idle();
    if (const Fault fault = read_record(); fault.is_claimed != 0) {
        const Origin& origin = *origins_.at(fault.launch);
        if (!pending_) {
            pending_ = describe_fault(origin.launch, *origin.kernel, fault.record);
        }
        clear_record();
    }
    for (const int id : completed_ids) {
        origins_.erase(id);
    }
    collection_threshold_ = origins_.size() + collection_interval;
}

} // namespace weft::runtime::cuda
