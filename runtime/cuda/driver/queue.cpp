#include "runtime/cuda/driver/queue.hpp"

namespace weft::runtime::cuda {
namespace {

using Scope = PrimaryContext::Scope;

class CudaEvent final : public BackendEvent {
public:
    CudaEvent(std::shared_ptr<PrimaryContext> context, CUstream stream)
        : context_(std::move(context)), event_(context_->make_event(CU_EVENT_DEFAULT)) {
        const Scope scope(*context_);
        get_driver().EventRecord(event(), stream);
    }

    CUevent event() const { return event_.get(); }

    bool is_complete() override {
        const Scope scope(*context_);
        const CUresult result = get_driver().EventQuery.unchecked(event());
        check_cuda_result(result == CUDA_ERROR_NOT_READY ? CUDA_SUCCESS : result, "cuEventQuery");
        return result == CUDA_SUCCESS;
    }

    void wait() override {
        const Scope scope(*context_);
        get_driver().EventSynchronize(event());
    }

    double milliseconds_since(BackendEvent& earlier) override {
        const Scope scope(*context_);
        float elapsed = 0;
        get_driver().EventElapsedTime(&elapsed, dynamic_cast<CudaEvent&>(earlier).event(), event());
        return elapsed;
    }

private:
    std::shared_ptr<PrimaryContext> context_;
    std::shared_ptr<CUevent_st> event_;
};

} // namespace

CudaQueue::CudaQueue(std::shared_ptr<PrimaryContext> context, FaultLog& faults,
                     std::optional<CUstream> host_stream)
    : context_(std::move(context)), faults_(faults), owned_stream_(context_->make_stream()),
      stream_(host_stream.value_or(owned_stream_.get())),
      submission_event_(host_stream ? context_->make_event(CU_EVENT_DISABLE_TIMING) : nullptr) {
    if (host_stream && !is_captured()) {
        const Scope scope(*context_);
        CUcontext owner = nullptr;
        get_driver().StreamGetCtx(stream_, &owner);
        if (owner != context_->handle()) {
            throw UserError("Stream::wrap: the stream does not belong to the device's primary context");
        }
    }
}

void CudaQueue::record_submission() {
    if (submission_event_) {
        const std::scoped_lock lock(mutex_);
        get_driver().EventRecord(submission_event_.get(), stream_);
        get_driver().StreamWaitEvent(owned_stream_.get(), submission_event_.get(), CU_EVENT_WAIT_DEFAULT);
    }
}

bool CudaQueue::is_captured() const {
    if (!submission_event_) {
        return false;
    }
    const Scope scope(*context_);
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    get_driver().StreamIsCapturing(stream_, &status);
    return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

/// A capturing stream cannot wait for work outside the capture, so in that case the host waits.
void CudaQueue::wait_for_queue(Queue& earlier) {
    CudaEvent completion(context_, dynamic_cast<CudaQueue&>(earlier).owned_stream_.get());
    is_captured() ? completion.wait() : wait_for_event(completion);
}

void CudaQueue::upload(std::byte* destination, std::span<const std::byte> source) {
    if (!source.empty()) {
        const Scope scope(*context_);
        get_driver().MemcpyHtoDAsync(to_device_pointer(destination), source.data(), source.size(), stream());
        record_submission();
    }
}

void CudaQueue::download(std::span<std::byte> destination, const std::byte* source) {
    if (!destination.empty()) {
        const Scope scope(*context_);
        get_driver().MemcpyDtoHAsync(destination.data(), to_device_pointer(source), destination.size(),
                                     stream());
        record_submission();
    }
}

std::shared_ptr<BackendEvent> CudaQueue::record_event() {
    return std::make_shared<CudaEvent>(context_, stream());
}

void CudaQueue::wait_for_event(BackendEvent& event) {
    const Scope scope(*context_);
    get_driver().StreamWaitEvent(stream(), dynamic_cast<CudaEvent&>(event).event(), CU_EVENT_WAIT_DEFAULT);
}

} // namespace weft::runtime::cuda
