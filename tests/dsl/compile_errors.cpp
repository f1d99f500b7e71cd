// Each macro enables one invalid construct that must fail to compile.

#include <weft/weft.hpp>

using namespace weft;

[[maybe_unused]] static void launch_invalid_kernels(const Device& device, [[maybe_unused]] bool flag) {
    const Kernel kernel{"invalid", [=](Array<const float> in, Array<float> out) {
        const Int i = tid();
#if defined(NATIVE_IF)
        if (in[i] > 0) {
            out[i] = 1;
        }
#elif defined(HOST_GUARD)
        out[i] = Float(flag && in[i] > 0);
#elif defined(WRITE_TO_CONST)
        in[i] = 1;
#elif defined(MIXED_TYPES)
        out[i] = in[i] * i;
#endif
        out[i] = in[i];
    }};
#if defined(HOST_PARAMETER)
    const Kernel other{"other", [](float /*x*/) {}};
#elif defined(WRONG_ARGUMENT)
    launch(kernel, 1, DeviceArray<int>(device, 1), DeviceArray<float>(device, 1));
#endif
    launch(kernel, 1, DeviceArray<float>(device, 1), DeviceArray<float>(device, 1));
}
