#include "runtime/cuda/limits.hpp"

namespace weft::runtime::cuda {

Limits Limits::from_architecture(int architecture) {
    const auto get_shared_kibibytes = [&]() -> std::int64_t {
        switch (architecture) {
            case 70:
            case 72: return 96;
            case 75: return 64;
            case 80:
            case 87: return 163;
            case 90:
            case 100:
            case 103: return 227;
            default: return architecture > 80 ? 99 : 48;
        }
    };
    return {.architecture = architecture,
            .shared_bytes = get_shared_kibibytes() * 1024,
            .multiprocessor_count = 132,
            .portable_cluster_size = architecture >= 90 ? 8 : 1,
            .parameter_bytes = architecture >= 70 ? 32764 : 4096};
}

} // namespace weft::runtime::cuda
