#include "tools/jobs/results.hpp"

namespace weft::jobs {

void InMemoryResults::require_storage(StorageSize required_storage) const {
    device_.require_memory(required_storage.concatenation_bytes, "the results");
}

void InMemoryResults::append(const std::string& name, const Shape& shape, const AnyArray& chunk,
                             std::int64_t count) {
    if (chunk.shape() == shape) {
        arrays_.emplace(name, chunk);
    } else if (const AnyArray& full_array =
                   arrays_.try_emplace(name, device_, shape, Constant(chunk.type())).first->second;
               count > 0) {
        const std::int64_t row_count = count / (chunk.size() / chunk.shape()[0]);
        const std::int64_t end = appended_row_counts_[name] += row_count;
        copy(chunk.slice(0, 0, row_count), full_array.slice(0, end - row_count, end));
    }
}

} // namespace weft::jobs
