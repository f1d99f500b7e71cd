#pragma once

#include "runtime/cuda/driver/context.hpp"

#include <array>
#include <span>

namespace weft::runtime::cuda {

/// A kernel's argument words in device memory. Member functions require the context to be current.
class ArgumentTable {
public:
    ArgumentTable(const std::shared_ptr<PrimaryContext>& context, std::size_t word_count);

    /// Enqueues a copy of `words` on `stream`. It blocks only if all staging buffers are still in use.
    void upload(std::span<const std::uint64_t> words, CUstream stream);

    std::uint64_t address = 0; ///< The kernel's parameter.

private:
    static constexpr std::size_t staging_buffer_count = 4;

    std::shared_ptr<std::byte> memory_;
    /// Pinned, so that a copy neither blocks nor reads words that were modified after `upload`.
    std::shared_ptr<std::byte> staging_;
    std::array<std::shared_ptr<CUevent_st>, staging_buffer_count> copied_;
    std::size_t next_buffer_ = 0;
};

} // namespace weft::runtime::cuda
