#pragma once

#include <weft/dsl/error.hpp>

#include <cuda.h>
#include <cudaTypedefs.h>

#include <string>

namespace weft::runtime::cuda {

// Each entry point is requested at the version whose signature Weft calls, so newer drivers and headers have
// no effect. Names omit the "cu" prefix, so that the macros of cuda.h do not rewrite them.
// clang-format off
#define WEFT_DRIVER_FUNCTIONS(X) \
    X(GetErrorName, 6000) X(GetErrorString, 6000) X(Init, 2000) \
    X(DeviceGetCount, 2000) X(DeviceGet, 2000) X(DeviceGetName, 2000) X(DeviceGetAttribute, 2000) \
    X(DevicePrimaryCtxRetain, 7000) X(DevicePrimaryCtxRelease, 11000) \
    X(CtxPushCurrent, 4000) X(CtxPopCurrent, 4000) \
    X(MemGetInfo, 3020) X(MemAlloc, 3020) X(MemFree, 3020) X(MemAllocHost, 3020) X(MemFreeHost, 2000) \
    X(MemcpyHtoDAsync, 3020) X(MemcpyDtoHAsync, 3020) X(MemcpyDtoDAsync, 3020) X(MemsetD8Async, 3020) \
    X(StreamCreate, 2000) X(StreamDestroy, 4000) X(StreamSynchronize, 2000) X(StreamWaitEvent, 3020) \
    X(EventCreate, 2000) X(EventDestroy, 4000) X(EventRecord, 2000) X(EventQuery, 2000) \
    X(EventSynchronize, 2000) X(EventElapsedTime, 2000) \
    X(ModuleLoadData, 2000) X(ModuleUnload, 2000) X(ModuleGetFunction, 2000) \
    X(FuncSetAttribute, 9000) X(OccupancyMaxActiveBlocksPerMultiprocessor, 6050) X(LaunchKernel, 4000) \
    X(GraphCreate, 10000) X(GraphDestroy, 10000) X(GraphAddKernelNode, 12000) X(GraphAddMemcpyNode, 10000) \
    X(GraphInstantiateWithFlags, 11040) X(GraphExecKernelNodeSetParams, 12000) X(GraphExecDestroy, 10000) \
    X(GraphLaunch, 10000) X(PointerGetAttribute, 4000) X(StreamGetCtx, 9020) \
    X(ThreadExchangeStreamCaptureMode, 10010) X(StreamIsCapturing, 10000) X(StreamGetCaptureInfo, 11030) \
    X(StreamUpdateCaptureDependencies, 11030) \
    X(UserObjectCreate, 11030) X(UserObjectRelease, 11030) X(GraphRetainUserObject, 11030)

// Entry points that are loaded only from a driver for CUDA 12.4 or newer.
#define WEFT_CUDA_12_4_FUNCTIONS(X) \
    X(GraphConditionalHandleCreate, 12030) X(GraphAddNode, 12020) X(GraphAddDependencies, 12030)
// clang-format on

/// Throws `OutOfMemory` or `DeviceError` unless `result` is success.
void check_cuda_result(CUresult result, const char* function);

/// A driver function whose result is checked at every call.
template <class Pointer>
struct CheckedFunction {
    Pointer unchecked = nullptr;
    const char* name = "";

    template <class... Arguments>
    void operator()(Arguments... arguments) const {
        check_cuda_result(unchecked(arguments...), name);
    }
};

inline constexpr int min_version_for_large_parameters = 12010;
inline constexpr int min_version_for_conditional_nodes = 12040;
inline constexpr int min_version_for_programmatic_edges = 12040;

struct Driver {
    int version = 0; ///< 12040 for CUDA 12.4.

// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a name
#define WEFT_MEMBER(function, version) CheckedFunction<PFN_cu##function##_v##version> function;
    WEFT_DRIVER_FUNCTIONS(WEFT_MEMBER)    // NOLINT(readability-identifier-naming): NVIDIA's names
    WEFT_CUDA_12_4_FUNCTIONS(WEFT_MEMBER) // NOLINT(readability-identifier-naming)
#undef WEFT_MEMBER
};

/// The machine has no NVIDIA driver or no GPU, as opposed to one that Weft cannot use.
class NoGpuError : public UserError {
public:
    using UserError::UserError;
};

/// Loads and initializes the driver on first use. Throws `UserError` if it is missing, too old or has no GPU.
const Driver& get_driver();

/// Formats 12040 as "12.4".
std::string format_cuda_version(int version);

} // namespace weft::runtime::cuda
