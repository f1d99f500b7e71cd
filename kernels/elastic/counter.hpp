#pragma once

#include <weft/weft.hpp>

namespace weft::elastic {

/// Enqueues a launch that adds `increment` to `counter[0]`.
inline void increment_counter(const DeviceArray<int>& counter, int increment = 1) {
    static const Kernel kernel{"increment_counter(count, value)",
                               [](Array<int> count, Int value) { count[0] = count[0] + value; }};
    launch(kernel, 1, counter, increment);
}

} // namespace weft::elastic
