#pragma once

#include "codegen/cuda/source.hpp"

#include <weft/dsl/error.hpp>

namespace weft::codegen::cuda {

enum class Output : std::uint8_t { Cubin, Ptx };

/// The per-thread resource usage of a compiled kernel.
struct Resources {
    int register_count = 0;
    int spilled_bytes = 0;
};

/// NVIDIA's run-time compiler, loaded on first use. It requires neither a GPU nor a driver.
class Nvrtc {
public:
    /// Loads the library that `WEFT_NVRTC` names, or else the newest whose major version is at most
    /// `max_major`, because a driver cannot run code from a later major version. Throws `UserError` if there
    /// is none.
    static const Nvrtc& load(int max_major = 99);

    /// Returns the newest library, or null if there is none.
    static const Nvrtc* try_load() {
        try {
            return &load();
        } catch (const UserError&) {
            return nullptr;
        }
    }

    virtual ~Nvrtc() = default;

    /// Returns the version in CUDA's encoding: 12030 for 12.3.
    virtual int get_version() const = 0;
    int get_major_version() const { return get_version() / 1000; }

    /// Returns a cache key for everything that affects the output, except the source and architecture.
    virtual std::string get_fingerprint() const = 0;

    /// Returns the compilation target for a GPU of `architecture` (90 for sm_90): that architecture if this
    /// version supports it, else the newest earlier one, whose PTX the driver compiles. Throws `UserError` if
    /// there is none.
    virtual int choose_architecture(int architecture) const = 0;

    /// Thread-safe.
    virtual std::string compile(const Source& source, int architecture, Output output) const = 0;
    virtual Resources measure_resources(const Source& source, int architecture) const = 0;
};

} // namespace weft::codegen::cuda
