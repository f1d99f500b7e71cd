// The emulated driver, with two GPUs: sm_90 and sm_75. WEFT_EMULATOR_DRIVER_VERSION, WEFT_EMULATOR_GPUS and
// WEFT_EMULATOR_ARCHITECTURE override what it reports. Its functions are resolved through cuGetProcAddress,
// as with NVIDIA's driver.

#include "tests/cuda_emulator/state.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <set>
#include <string_view>
#include <utility>

namespace cuda_emulator {

State& state = *new State; // Never destroyed: programs release resources at exit, in any order.

namespace {

/// Small, so that tests with few rows still have more rows than resident blocks.
constexpr int multiprocessor_count = 2;

thread_local std::array<CUcontext, 16> context_stack;
thread_local std::size_t context_depth = 0;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

CUctx_st& get_primary_context(CUdevice device) {
    require(device >= 0 && device < state.gpu_count, CUDA_ERROR_INVALID_DEVICE);
    return state.contexts.at(device);
}

void run_pending_work(CUstream_st& stream, std::uint64_t position) {
    while (stream.completed_count < position && !stream.pending.empty()) {
        const std::function<void()> work = std::move(stream.pending.front());
        stream.pending.pop_front();
        try {
            work();
        } catch (const DriverError& error) {
            stream.context->sticky_error = error.code;
        }
        ++stream.completed_count;
    }
}

/// Runs the pending work of `stream` up to `position`. Work runs only when the host waits for it.
void synchronize_stream(CUstream_st& stream, std::uint64_t position = UINT64_MAX) {
    if (!stream.pending.empty()) {
        state.memory.set_accessible(true);
        run_pending_work(stream, position);
        state.memory.set_accessible(false);
    }
    require(stream.context->sticky_error == CUDA_SUCCESS, stream.context->sticky_error);
}

bool is_pinned(const void* address) {
    const auto* byte = static_cast<const std::byte*>(address);
    const auto after = state.pinned.upper_bound(byte);
    return after != state.pinned.begin() && byte < std::prev(after)->first + std::prev(after)->second.size();
}

} // namespace

int get_environment_int(const char* variable, int default_value) {
    const char* value = std::getenv(variable); // NOLINT(concurrency-mt-unsafe)
    return value != nullptr ? std::stoi(value) : default_value;
}

CUcontext get_current_context() {
    require(context_depth > 0, CUDA_ERROR_INVALID_CONTEXT);
    CUcontext context = context_stack.at(context_depth - 1);
    require(context->retain_count > 0, CUDA_ERROR_CONTEXT_IS_DESTROYED);
    require(context->sticky_error == CUDA_SUCCESS, context->sticky_error);
    return context;
}

void copy_on_device(CUdeviceptr destination, CUdeviceptr source, std::size_t bytes) {
    std::memcpy(state.memory.resolve_range(destination, bytes), state.memory.resolve_range(source, bytes),
                bytes);
}

void check_copy(CUdeviceptr destination, CUdeviceptr source, std::size_t bytes) {
    state.memory.resolve_range(destination, bytes);
    state.memory.resolve_range(source, bytes);
    require(destination + bytes <= source || source + bytes <= destination);
}

Launch check_launch(const CUDA_KERNEL_NODE_PARAMS& parameters) {
    const CUDA_KERNEL_NODE_PARAMS& p = parameters;
    const CUfunc_st& function = get_in_current_context(state.functions, p.func);
    const Kernel& kernel = function.library.lock()->kernel();
    require(p.gridDimX >= 1 && p.gridDimX <= INT32_MAX && p.gridDimY == 1 && p.gridDimZ == 1);
    require(p.blockDimX >= 1 && p.blockDimX <= kernel.max_threads && p.blockDimY == 1 && p.blockDimZ == 1);
    require(std::cmp_less_equal(p.sharedMemBytes, function.max_shared_bytes));
    require(p.kernelParams != nullptr && p.extra == nullptr &&
            kernel.parameter_bytes <= (state.version >= 12010 ? 32764U : 4096U));
    require(kernel.cluster_size <= function.max_cluster_size && p.gridDimX % kernel.cluster_size == 0,
            CUDA_ERROR_INVALID_CLUSTER_SIZE);
    const auto* parameter = static_cast<const std::byte*>(p.kernelParams[0]);
    return {function.library,
            p.gridDimX,
            p.blockDimX,
            p.sharedMemBytes,
            {parameter, parameter + kernel.parameter_bytes}};
}

void reject_during_capture() {
    for (const auto& [handle, stream] : state.streams.get_all()) {
        if (stream->capture && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED) {
            stream->capture->invalidated = true;
            require(false, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
        }
    }
}

CUstream_st& get_uncaptured_stream(CUstream stream) {
    if (get_in_current_context(state.streams, stream).capture) {
        stream->capture->invalidated = true;
        require(false, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    }
    return *stream;
}

namespace {

void define_devices(FunctionTable& table) {
    DEFINE(ThreadExchangeStreamCaptureMode, 10010,
           [](CUstreamCaptureMode* mode) { std::swap(*mode, capture_mode); });
    DEFINE(DeviceGetCount, 2000, [](int* count) { *count = state.gpu_count; });
    DEFINE(DeviceGet, 2000, [](CUdevice* device, int ordinal) {
        *device = static_cast<int>(&get_primary_context(ordinal) - state.contexts.data());
    });
    DEFINE(DeviceGetName, 2000, [](char* name, int length, CUdevice device) {
        get_primary_context(device);
        std::strncpy(name, "Emulated GPU", length);
    });
    DEFINE(DeviceGetAttribute, 2000, [](int* value, CUdevice_attribute attribute, CUdevice device) {
        switch (attribute) {
            case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
                *value = get_primary_context(device).architecture / 10;
                break;
            case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
                *value = get_primary_context(device).architecture % 10;
                break;
            case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
                *value = get_primary_context(device).max_shared_bytes;
                break;
            case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: *value = multiprocessor_count; break;
            default: require(false);
        }
    });
    DEFINE(DevicePrimaryCtxRetain, 7000, [](CUcontext* context, CUdevice device) {
        ++(*context = &get_primary_context(device))->retain_count;
    });
    DEFINE(DevicePrimaryCtxRelease, 11000, [](CUdevice device) {
        require(get_primary_context(device).retain_count > 0, CUDA_ERROR_INVALID_CONTEXT);
        if (--get_primary_context(device).retain_count == 0) {
            get_primary_context(device).sticky_error = CUDA_SUCCESS;
        }
    });
    DEFINE(CtxPushCurrent, 4000, [](CUcontext context) {
        require(context != nullptr);
        context_stack.at(context_depth++) = context;
    });
    DEFINE(CtxPopCurrent, 4000, [](CUcontext* context) {
        require(context_depth > 0, CUDA_ERROR_INVALID_CONTEXT);
        *context = context_stack.at(--context_depth);
    });
}

void define_memory(FunctionTable& table) {
    DEFINE(MemGetInfo, 3020, [](std::size_t* free, std::size_t* total) {
        get_current_context();
        *total = get_controls().memory_limit;
        *free = std::max<std::int64_t>(get_controls().memory_limit - state.memory.get_used_bytes(), 0);
    });
    DEFINE(MemAlloc, 3020, [](CUdeviceptr* address, std::size_t bytes) {
        reject_during_capture();
        *address =
            state.memory.allocate(bytes, static_cast<int>(get_current_context() - state.contexts.data()));
        ++get_controls().device_allocation_count;
        ++get_controls().live_object_count;
    });
    // cuMemFree is not required to wait for enqueued work, so the memory can be reallocated immediately.
    DEFINE(MemFree, 3020, [](CUdeviceptr address) {
        require(context_depth > 0, CUDA_ERROR_INVALID_CONTEXT);
        reject_during_capture();
        state.memory.free(address);
        --get_controls().live_object_count;
    });
    DEFINE(PointerGetAttribute, 4000, [](void* value, CUpointer_attribute attribute, CUdeviceptr address) {
        require(attribute == CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
        *static_cast<int*>(value) = state.memory.get_ordinal(address);
    });
    DEFINE(MemAllocHost, 3020, [](void** address, std::size_t bytes) {
        require(get_current_context() != nullptr && bytes > 0);
        std::vector<std::byte> block(bytes, std::byte{0xCD});
        *address = block.data();
        state.pinned[static_cast<std::byte*>(*address)] = std::move(block);
    });
    DEFINE(MemFreeHost, 2000,
           [](void* address) { require(state.pinned.erase(static_cast<std::byte*>(address)) == 1); });
    // Pageable memory is read before the call returns; pinned memory is read when the copy executes.
    DEFINE(MemcpyHtoDAsync, 3020,
           [](CUdeviceptr destination, const void* source, std::size_t bytes, CUstream stream) {
        state.memory.resolve_range(destination, bytes);
        const auto* source_bytes = static_cast<const std::byte*>(source);
        const std::vector<std::byte> staged(source_bytes, source_bytes + (is_pinned(source) ? 0 : bytes));
        get_uncaptured_stream(stream).pending.emplace_back([=] {
            std::memcpy(state.memory.resolve_range(destination, bytes),
                        staged.empty() ? source_bytes : staged.data(), bytes);
        });
    });
    DEFINE(MemcpyDtoHAsync, 3020,
           [](void* destination, CUdeviceptr source, std::size_t bytes, CUstream stream) {
        state.memory.resolve_range(source, bytes);
        get_uncaptured_stream(stream).pending.emplace_back(
            [=] { std::memcpy(destination, state.memory.resolve_range(source, bytes), bytes); });
    });
    DEFINE(MemcpyDtoDAsync, 3020,
           [](CUdeviceptr destination, CUdeviceptr source, std::size_t bytes, CUstream stream) {
        check_copy(destination, source, bytes);
        get_uncaptured_stream(stream).pending.emplace_back(
            [=] { copy_on_device(destination, source, bytes); });
    });
    DEFINE(MemsetD8Async, 3020,
           [](CUdeviceptr destination, unsigned char value, std::size_t bytes, CUstream stream) {
        state.memory.resolve_range(destination, bytes);
        get_uncaptured_stream(stream).pending.emplace_back(
            [=] { std::memset(state.memory.resolve_range(destination, bytes), value, bytes); });
    });
}

void define_streams(FunctionTable& table) {
    DEFINE(StreamCreate, 2000, [](CUstream* stream, unsigned flags) {
        require(flags <= CU_STREAM_NON_BLOCKING);
        *stream = state.streams.add({get_current_context()});
    });
    DEFINE(StreamGetCtx, 9020,
           [](CUstream stream, CUcontext* context) { *context = state.streams[stream].context; });
    DEFINE(StreamDestroy, 4000, [](CUstream stream) { state.streams.remove(stream); });
    DEFINE(StreamSynchronize, 2000, [](CUstream stream) {
        reject_during_capture();
        synchronize_stream(get_uncaptured_stream(stream));
    });
    DEFINE(StreamWaitEvent, 3020, [](CUstream stream, CUevent event, unsigned flags) {
        require(flags == CU_EVENT_WAIT_DEFAULT);
        if (const auto record = state.events[event].latest) {
            get_uncaptured_stream(stream).pending.emplace_back(
                [record] { run_pending_work(*record->stream, record->position); });
        }
    });
    DEFINE(EventCreate, 2000, [](CUevent* event, unsigned flags) {
        require(flags == CU_EVENT_DEFAULT || flags == CU_EVENT_DISABLE_TIMING);
        *event = state.events.add({get_current_context()});
    });
    DEFINE(EventDestroy, 4000, [](CUevent event) { state.events.remove(event); });
    DEFINE(EventRecord, 2000, [](CUevent event, CUstream stream) {
        const std::uint64_t position =
            get_uncaptured_stream(stream).completed_count + stream->pending.size() + 1;
        const auto record = get_in_current_context(state.events, event).latest =
            std::make_shared<CUevent_st::Record>(
                CUevent_st::Record{state.streams.get_shared(stream), position});
        stream->pending.emplace_back([record] { record->time = std::chrono::steady_clock::now(); });
    });
    // Each query runs one more pending operation, so that polling terminates.
    DEFINE(EventQuery, 2000, [](CUevent event) {
        if (const auto record = state.events[event].latest; record && !record->time) {
            synchronize_stream(*record->stream, record->stream->completed_count + 1);
            require(false, CUDA_ERROR_NOT_READY);
        }
    });
    DEFINE(EventSynchronize, 2000, [](CUevent event) {
        if (const auto record = state.events[event].latest) {
            synchronize_stream(*record->stream, record->position);
        }
    });
    DEFINE(EventElapsedTime, 2000, [](float* milliseconds, CUevent start, CUevent end) {
        require(state.events[start].latest && state.events[end].latest, CUDA_ERROR_INVALID_HANDLE);
        require(start->latest->time && end->latest->time, CUDA_ERROR_NOT_READY);
        *milliseconds =
            std::chrono::duration<float, std::milli>(end->latest->time.value() - start->latest->time.value())
                .count();
    });
}

void define_kernels(FunctionTable& table) {
    DEFINE(ModuleLoadData, 2000, [](CUmodule* module, const void* image) {
        const auto library = std::make_shared<const Library>(image, get_current_context()->architecture);
        *module = state.modules.add(
            {get_current_context(), library, state.functions.add({get_current_context(), library})});
    });
    DEFINE(ModuleUnload, 2000, [](CUmodule module) {
        state.functions.remove(state.modules[module].function);
        state.modules.remove(module);
    });
    DEFINE(ModuleGetFunction, 2000, [](CUfunction* function, CUmodule module, const char* name) {
        require(std::string_view(get_in_current_context(state.modules, module).library->kernel().name) ==
                    name,
                CUDA_ERROR_NOT_FOUND);
        *function = module->function;
    });
    DEFINE(FuncSetAttribute, 9000, [](CUfunction function, CUfunction_attribute attribute, int value) {
        if (attribute == CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED) {
            require(get_current_context()->architecture >= 90);
            get_in_current_context(state.functions, function).max_cluster_size = value != 0 ? 16 : 8;
            return;
        }
        require(attribute == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES &&
                value <= get_current_context()->max_shared_bytes);
        get_in_current_context(state.functions, function).max_shared_bytes = value;
    });
    DEFINE(OccupancyMaxActiveBlocksPerMultiprocessor, 6050,
           [](int* block_count, CUfunction function, int thread_count, std::size_t shared) {
        require(thread_count > 0);
        *block_count =
            std::cmp_less_equal(shared, get_in_current_context(state.functions, function).max_shared_bytes)
                ? 1
                : 0;
    });
    DEFINE(LaunchKernel, 4000,
           [](CUfunction function, unsigned gx, unsigned gy, unsigned gz, unsigned bx, unsigned by,
              unsigned bz, unsigned shared, CUstream stream, void** parameters, void** extra) {
        const Launch launch = check_launch({function, gx, gy, gz, bx, by, bz, shared, parameters, extra});
        get_uncaptured_stream(stream).pending.emplace_back([launch] { execute(launch); });
    });
}

CUresult initialize_driver(unsigned flags) {
    const std::scoped_lock lock(state.mutex);
    state.is_initialized = flags == 0 && state.gpu_count > 0;
    return flags != 0 ? CUDA_ERROR_INVALID_VALUE : state.is_initialized ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult get_error_name(CUresult error, const char** text) {
    switch (error) {
        case CUDA_ERROR_NO_DEVICE: *text = "CUDA_ERROR_NO_DEVICE"; return CUDA_SUCCESS;
        case CUDA_ERROR_LAUNCH_FAILED: *text = "CUDA_ERROR_LAUNCH_FAILED"; return CUDA_SUCCESS;
        default: *text = nullptr; return CUDA_ERROR_INVALID_VALUE;
    }
}

FunctionTable make_table() {
    FunctionTable table{{"cuInit", {2000, reinterpret_cast<void*>(&initialize_driver)}},
                        {"cuGetErrorName", {6000, reinterpret_cast<void*>(&get_error_name)}},
                        {"cuGetErrorString", {6000, reinterpret_cast<void*>(&get_error_name)}}};
    for (const auto define_functions :
         {define_devices, define_memory, define_streams, define_kernels, define_graphs, define_capture}) {
        define_functions(table);
    }
    return table;
}

} // namespace
} // namespace cuda_emulator

extern "C" cuda_emulator::Controls* emulator_get_controls() {
    return &cuda_emulator::get_controls();
}

/// Returns the depth of the calling thread's context stack.
extern "C" std::size_t emulator_get_context_depth() {
    return cuda_emulator::context_depth;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
CUresult cuDriverGetVersion(int* version) {
    *version = cuda_emulator::state.version;
    return CUDA_SUCCESS;
}

/// Versions of a function before `min_version` have other signatures, and are not emulated.
CUresult cuGetProcAddress(const char* name, void** address, int version, cuuint64_t /*flags*/,
                          CUdriverProcAddressQueryResult* /*status*/) {
    static const cuda_emulator::FunctionTable table = cuda_emulator::make_table();
    const auto found = table.find(name);
    *address = found != table.end() && version >= found->second.min_version ? found->second.address : nullptr;
    return version <= cuda_emulator::state.version ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
