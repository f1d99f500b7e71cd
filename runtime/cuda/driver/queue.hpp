#pragma once

#include "runtime/core/backend.hpp"
#include "runtime/cuda/driver/fault_log.hpp"

namespace weft::runtime::cuda {

class CudaQueue final : public Queue {
public:
    /// Uses `host_stream` if it is set, and otherwise a new stream.
    CudaQueue(std::shared_ptr<PrimaryContext> context, FaultLog& faults,
              std::optional<CUstream> host_stream = {});

    CUstream stream() const { return stream_; }
    /// Must be called after enqueuing work on the stream, with the context current.
    void record_submission();

    void upload(std::byte* destination, std::span<const std::byte> source) override;
    void download(std::span<std::byte> destination, const std::byte* source) override;
    std::shared_ptr<BackendEvent> record_event() override;
    void wait_for_event(BackendEvent& event) override;
    void wait_for_queue(Queue& earlier) override;
    void synchronize() override { faults_.synchronize(stream()); }
    void* handle() const override { return stream_; }
    bool is_captured() const override;

private:
    std::shared_ptr<PrimaryContext> context_;
    FaultLog& faults_;
    /// Equal to `stream_`, or else a stream that waits for each of Weft's submissions to the host's stream.
    /// Synchronizing with that work therefore never uses the host's stream, which may be capturing or
    /// destroyed.
    std::shared_ptr<CUstream_st> owned_stream_;
    CUstream stream_;
    std::mutex mutex_;
    std::shared_ptr<CUevent_st> submission_event_;
};

} // namespace weft::runtime::cuda
