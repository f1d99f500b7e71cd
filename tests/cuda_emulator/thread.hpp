#pragma once

// Included by both the emulated driver and the generated kernels, so it includes no header.
namespace cuda_emulator {

struct Index {
    unsigned x;
};

/// The currently executing thread.
struct Thread {
    Index thread;
    Index block;
    Index block_size;
    Index grid_size;
    /// A barrier for the block, or for the cluster if `cluster` is set.
    void (*synchronize)(int line, bool cluster);
    /// Synchronizes the lanes in `mask`. Returns the `value` of lane `source`, or the bitwise OR of all
    /// values if `source` is negative.
    unsigned (*exchange)(int line, unsigned mask, unsigned value, int source);
    /// Returns the mask of the warp's lanes that reach `line` before all threads block or exit.
    unsigned (*find_active_lanes)(int line);
};

/// The descriptor that a compiled library exports as `emulator_kernel`.
struct Kernel {
    const char* name;
    unsigned long parameter_bytes;
    unsigned max_threads;
    unsigned cluster_size;
    unsigned char* shared;
    unsigned long shared_bytes;
    void (*run)(const Thread* thread, const void* parameter);
};

} // namespace cuda_emulator
