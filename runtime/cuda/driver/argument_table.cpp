#include "runtime/cuda/driver/argument_table.hpp"

#include <algorithm>

namespace weft::runtime::cuda {

ArgumentTable::ArgumentTable(const std::shared_ptr<PrimaryContext>& context, std::size_t word_count)
    : memory_(context->allocate(word_count * sizeof(std::uint64_t))),
      staging_(context->allocate_pinned(staging_buffer_count * word_count * sizeof(std::uint64_t))) {
    address = to_device_pointer(memory_.get());
    std::ranges::generate(copied_, [&] { return context->make_event(CU_EVENT_DISABLE_TIMING); });
}

void ArgumentTable::upload(std::span<const std::uint64_t> words, CUstream stream) {
    CUevent copied = copied_.at(next_buffer_).get();
    std::byte* const buffer = staging_.get() + (next_buffer_ * words.size_bytes());
    next_buffer_ = (next_buffer_ + 1) % staging_buffer_count;
    get_driver().EventSynchronize(copied);
    std::ranges::copy(std::as_bytes(words), buffer);
    get_driver().MemcpyHtoDAsync(address, buffer, words.size_bytes(), stream);
    get_driver().EventRecord(copied, stream);
}

} // namespace weft::runtime::cuda
