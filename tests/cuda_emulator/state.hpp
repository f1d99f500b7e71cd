#pragma once

#include "tests/cuda_emulator/objects.hpp"

#include <cudaTypedefs.h>

#include <array>
#include <mutex>
#include <string_view>

/// The global state of the emulated driver.
namespace cuda_emulator {

int get_environment_int(const char* variable, int default_value);

struct State {
    std::mutex mutex;
    bool is_initialized = false;
    int version = get_environment_int("WEFT_EMULATOR_DRIVER_VERSION", 13000);
    int gpu_count = get_environment_int("WEFT_EMULATOR_GPUS", 2);
    std::array<CUctx_st, 2> contexts{
        {{get_environment_int("WEFT_EMULATOR_ARCHITECTURE", 90), 227 << 10}, {75, 64 << 10}}};
    DeviceMemory memory;
    std::map<const std::byte*, std::vector<std::byte>> pinned;
    HandleTable<CUstream_st> streams;
    HandleTable<CUevent_st> events;
    HandleTable<CUmod_st> modules;
    HandleTable<CUfunc_st> functions;
    HandleTable<CUgraph_st> graphs;
    HandleTable<CUgraphNode_st> nodes;
    HandleTable<CUgraphExec_st> instances;
    HandleTable<CUuserObject_st> user_objects;
};

extern State& state;

CUcontext get_current_context();

template <class T>
T& get_in_current_context(const HandleTable<T>& handles, T* handle) {
    require(handles[handle].context == get_current_context(), CUDA_ERROR_INVALID_HANDLE);
    return *handle;
}

/// Returns `stream`. If it is capturing, invalidates the capture and fails the call.
CUstream_st& get_uncaptured_stream(CUstream stream);
/// Fails the call and invalidates the capture if a stream is capturing and the thread's mode is not relaxed.
void reject_during_capture();

void copy_on_device(CUdeviceptr destination, CUdeviceptr source, std::size_t bytes);
void check_copy(CUdeviceptr destination, CUdeviceptr source, std::size_t bytes);
Launch check_launch(const CUDA_KERNEL_NODE_PARAMS& parameters);

struct FunctionEntry {
    int min_version;
    void* address;
};

/// Adapts `Body`, which reports failure by throwing `DriverError`, to the function pointer type `Pointer`.
template <class Pointer, class Body>
struct Export;

template <class... Arguments, class Body>
struct Export<CUresult (*)(Arguments...), Body> {
    static CUresult call(Arguments... arguments) {
        const std::scoped_lock lock(state.mutex);
        if (!state.is_initialized) {
            return CUDA_ERROR_NOT_INITIALIZED;
        }
        try {
            Body()(arguments...);
        } catch (const DriverError& error) {
            return error.code;
        }
        return CUDA_SUCCESS;
    }
};

using FunctionTable = std::map<std::string_view, FunctionEntry>;

template <class Pointer, class Body>
void define_function(FunctionTable& table, std::string_view name, int min_version, Body /*body*/) {
    table[name] = {min_version, reinterpret_cast<void*>(&Export<Pointer, Body>::call)};
}

#define DEFINE(name, min_version, ...)                                                                       \
    define_function<PFN_cu##name##_v##min_version>(table, "cu" #name, min_version, __VA_ARGS__)

void define_graphs(FunctionTable& table);
void define_capture(FunctionTable& table);

} // namespace cuda_emulator
