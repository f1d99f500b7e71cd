#include "runtime/graph/builtin_kernels.hpp"
#include "runtime/graph/compiled_graph.hpp"

#include <weft/runtime/stream.hpp>

#include <algorithm>
#include <format>

namespace weft {
namespace {

void require_same_device(const Device& expected, const Device& actual, const char* object_name) {
    if (expected != actual) {
        throw UserError(std::format(R"({} belongs to a different Device ("{}"); expected "{}")", object_name,
                                    actual.name(), expected.name()));
    }
}

/// Throws `UserError` during a Weft capture on `device`, or a CUDA stream capture of `queue`.
void require_no_capture(const Device& device, const runtime::Queue& queue, const char* action) {
    device.context()->require_not_capturing(action);
    if (queue.is_captured()) {
        throw UserError(std::format("cannot {} during a CUDA stream capture", action));
    }
}

} // namespace

HostBuffer::HostBuffer(const AnyArray& array)
    : device_(array.device()), size_(array.size() * array.type().size()) {
    array.storage()->require_addressable();
    memory_ = device_.context()->backend().allocate_staging(size_);
    std::ranges::fill(bytes(), std::byte{0});
}

bool Event::done() const {
    return event_->is_complete();
}

void Event::synchronize() const {
    event_->wait();
}

double Event::milliseconds_since(const Event& earlier) const {
    require_same_device(device_, earlier.device_, "the earlier event");
    earlier.synchronize();
    synchronize();
    return event_->milliseconds_since(*earlier.event_);
}

Stream::Stream(const Device& device) : Stream(device, device.context()->backend().make_queue()) {
    queue_->wait_for_queue(*device.context()->backend().default_queue());
}

Stream Stream::default_of(const Device& device) {
    return {device, device.context()->backend().default_queue()};
}

Stream Stream::wrap(const Device& device, void* cuda_stream) {
    runtime::Backend& backend = device.context()->backend();
    const Stream stream(device, backend.wrap_queue(cuda_stream));
    stream.queue_->wait_for_queue(*backend.default_queue());
    return stream;
}

void* Stream::handle() const {
    return queue_->handle();
}

void Stream::replay(const Graph& graph) const {
    require_same_device(device_, Device(graph.compiled()->context()), "the graph");
    graph.compiled()->replay(queue_);
}

void Stream::copy(const HostBuffer& from, const AnyArray& to) const {
    const runtime::StoragePtr& storage = to.storage();
    require_same_device(device_, from.device_, "the host buffer");
    require_same_device(device_, to.device(), "the array");
    require_no_capture(device_, *queue_, "write an array from the host");
    storage->require_writable();
    storage->require_size(from.size_);
    queue_->upload(storage->address(), from.bytes());
    if (storage->counts) {
        runtime::CompiledGraph(device_.context(),
                               {.operations = {runtime::make_padding_launch(storage, nullptr)}})
            .replay(queue_);
    }
}

void Stream::copy(const AnyArray& from, const HostBuffer& to) const {
    require_same_device(device_, to.device_, "the host buffer");
    require_same_device(device_, from.device(), "the array");
    require_no_capture(device_, *queue_, "read an array from the host");
    from.storage()->require_size(to.size_);
    queue_->download(to.bytes(), from.storage()->address());
}

Event Stream::record() const {
    require_no_capture(device_, *queue_, "record an event");
    return {device_, queue_->record_event()};
}

void Stream::wait(const Event& event) const {
    require_same_device(device_, event.device_, "the event");
    require_no_capture(device_, *queue_, "wait for an event");
    queue_->wait_for_event(*event.event_);
}

void Stream::synchronize() const {
    require_no_capture(device_, *queue_, "synchronize");
    queue_->synchronize();
}

} // namespace weft
