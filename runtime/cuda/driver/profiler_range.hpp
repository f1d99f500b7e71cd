#pragma once

#include <nvtx3/nvToolsExt.h>

namespace weft::runtime::cuda {

/// An NVTX range over a host scope, for Nsight. Its overhead is negligible if no profiler is attached.
class ProfilerRange {
public:
    explicit ProfilerRange(const char* name) { nvtxRangePushA(name); }
    ~ProfilerRange() { nvtxRangePop(); }
    ProfilerRange(const ProfilerRange&) = delete;
    ProfilerRange& operator=(const ProfilerRange&) = delete;
};

} // namespace weft::runtime::cuda
