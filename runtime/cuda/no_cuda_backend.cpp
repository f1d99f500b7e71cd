// Replaces the CUDA back end in a build without the CUDA toolkit.

#include "runtime/cuda/cuda_backend.hpp"

#include <weft/dsl/error.hpp>

namespace weft::runtime {
namespace {

constexpr const char* reason =
    "this build of Weft is CPU-only: no CUDA toolkit was found when it was configured";

} // namespace

std::unique_ptr<Backend> make_cuda_backend(int /*ordinal*/, const DeviceOptions& /*options*/) {
    throw UserError(reason);
}

std::optional<std::string> diagnose_gpu() {
    return {};
}

std::vector<DeviceInfo> list_cuda_devices() {
    return {{"cuda", false, reason}};
}

} // namespace weft::runtime
