// Replaces nvrtc.cpp in a build without the CUDA toolkit.

#include "codegen/cuda/nvrtc.hpp"

#include <weft/dsl/error.hpp>

namespace weft::codegen::cuda {

const Nvrtc& Nvrtc::load(int /*max_major*/) {
    throw UserError("this build of Weft is CPU-only: no CUDA toolkit was found when it was configured");
}

} // namespace weft::codegen::cuda
