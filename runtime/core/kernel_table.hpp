#pragma once

#include "codegen/lowered_kernel.hpp"

#include <map>
#include <memory>
#include <mutex>

namespace weft::runtime {

/// An in-memory cache with one `Compiled` per kernel and variant. Entries expire with their kernel.
template <class Compiled>
class KernelTable {
public:
    /// Calls `make` at most once per kernel and variant, unless it throws. Only the entry is locked during
    /// `make`, so other kernels compile concurrently.
    template <class Make>
    std::shared_ptr<const Compiled> get(const std::shared_ptr<const ir::TracedFunction>& kernel,
                                        const codegen::Variant& variant, const Make& make) {
        const std::shared_ptr<Entry> entry = find_or_insert(kernel, variant);
        const std::scoped_lock lock(entry->mutex);
        if (!entry->compiled) {
            entry->compiled = make();
        }
        return entry->compiled;
    }

private:
    struct Entry {
        std::weak_ptr<const ir::TracedFunction> kernel;
        std::mutex mutex;
        std::shared_ptr<const Compiled> compiled;
    };

    std::shared_ptr<Entry> find_or_insert(const std::shared_ptr<const ir::TracedFunction>& kernel,
                                          const codegen::Variant& variant) {
        const std::scoped_lock lock(mutex_);
        const std::pair key(kernel.get(), variant);
        // A new kernel may reuse the address of a destroyed one.
        if (const auto found = entries_.find(key);
            found != entries_.end() && !found->second->kernel.expired()) {
            return found->second;
        }
        std::erase_if(entries_, [](const auto& pair) { return pair.second->kernel.expired(); });
        const auto entry = std::make_shared<Entry>();
        entry->kernel = kernel;
        return entries_[key] = entry;
    }

    std::mutex mutex_;
    std::map<std::pair<const ir::Function*, codegen::Variant>, std::shared_ptr<Entry>> entries_;
};

} // namespace weft::runtime
