#pragma once

#include <weft/runtime/array.hpp>

namespace weft::runtime {
struct TapeState;
} // namespace weft::runtime

#pragma GCC visibility push(default)

namespace weft {

struct TapeOptions {
    /// The maximum number of values that one thread may read, inside loops or branches, from arrays that it
    /// also writes. The log takes 8 bytes per entry, is reused by successive batches of threads, and is
    /// allocated only if a kernel performs such reads.
    int log_entries = 1 << 22;
};

/// A recording and its reverse-mode gradient: the derivative of the sum of the final values of `outputs` with
/// respect to the initial values of `inputs`. Copies of this handle refer to the same tape.
class Tape {
public:
    /// Records `body` like a capture. Throws `TraceError` with the source location of any operation that
    /// cannot be differentiated.
    Tape(const Device& device, const std::function<void()>& body, const std::vector<AnyArray>& inputs,
         const std::vector<AnyArray>& outputs, const TapeOptions& options = {});

    // `forward` and `backward` each replay a separate graph. During a capture they are recorded into it
    // instead.

    /// Runs the recording, and checkpoints the array contents and parameter values that `backward` needs.
    void forward() const;
    /// Computes the gradients of the latest `forward`. Changes to arrays and parameters since then have no
    /// effect on them.
    void backward() const;

    /// Returns the gradient array of `input`, which has the same type and shape.
    template <std::derived_from<AnyArray> Array>
    Array gradient(const Array& input) const {
        return Array(find_gradient(input));
    }

    /// Returns the weights of `output` in the sum, as an array of the same type and shape, initialized to 1.
    template <std::derived_from<AnyArray> Array>
    Array seed(const Array& output) const {
        return Array(find_seed(output));
    }

private:
    AnyArray find_gradient(const AnyArray& input) const;
    AnyArray find_seed(const AnyArray& output) const;

    std::shared_ptr<runtime::TapeState> state_;
};

} // namespace weft

#pragma GCC visibility pop
