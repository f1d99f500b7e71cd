#pragma once

#include <weft/dsl/error.hpp>

#include <dlfcn.h>

#include <cstdlib>
#include <string>
#include <vector>

namespace weft::codegen::cuda {

/// A library loaded with `dlopen`. It is never unloaded, because NVIDIA's libraries register exit handlers.
class SharedLibrary {
public:
    /// Loads the file that the environment `variable` names, or else the first of `candidates` that loads. If
    /// none does, throws a `UserError` that begins with `error_message`.
    SharedLibrary(const char* variable, std::vector<std::string> candidates,
                  const std::string& error_message) {
        // NOLINTNEXTLINE(concurrency-mt-unsafe): Weft never modifies the environment
        if (const char* override_path = std::getenv(variable)) {
            candidates = {override_path};
        }
        std::string reason;
        for (const std::string& candidate : candidates) {
            handle_ = ::dlopen(candidate.c_str(), RTLD_NOW | RTLD_LOCAL);
            if (handle_ != nullptr) {
                path_ = candidate;
                return;
            }
            const char* error = ::dlerror(); // NOLINT(concurrency-mt-unsafe): per thread in glibc
            reason = reason.empty() ? error : reason;
        }
        throw UserError(error_message + " (" + reason + ")");
    }

    const std::string& path() const { return path_; }

    /// Returns null if the library does not export `symbol`.
    template <class Pointer>
    Pointer find_symbol(const char* symbol) const {
        return reinterpret_cast<Pointer>(::dlsym(handle_, symbol));
    }

    template <class Pointer>
    Pointer require_symbol(const char* symbol) const {
        const auto found = find_symbol<Pointer>(symbol);
        if (found == nullptr) {
            throw UserError(path_ + " does not export the function " + symbol);
        }
        return found;
    }

private:
    void* handle_ = nullptr;
    std::string path_;
};

} // namespace weft::codegen::cuda
