#pragma once

#include "codegen/deterministic/atomic_usage.hpp"

#include <weft/dsl/value.hpp>

#include <memory>

namespace weft::codegen::deterministic {

/// The intermediate representation of the terms that threads add to a `SumTarget`.
enum class SumMethod : std::uint8_t {
    /// A linked list of records per element, with one record per update and thread.
    Records,
    /// An integer accumulator per component for every range of exponents.
    AllBins,
    /// Integer accumulators per component for only the highest ranges of exponents that occur.
    HighestBins,
};

/// The number of updates per launch that cannot overflow a bin.
inline constexpr std::int64_t max_binned_update_count = std::int64_t{1} << 32;

/// A one-dimensional array that the runtime supplies to a generated kernel.
struct ScratchArray {
    /// The array's length is `multiplier` times the target's element count, the thread count, or 1. Arrays
    /// that scale with the thread count need no initialization, and the others must be zeroed.
    enum class Scaling : std::uint8_t { PerElement, PerThread, PerLaunch };

    Type type;
    Scaling scaling = Scaling::PerLaunch;
    int multiplier = 1;
};

/// A sum in f64, as the unevaluated `high + low`. `low` is ignored if `high` is not finite.
struct SplitSum {
    dynamic::Value high;
    dynamic::Value low;
};

/// Emits the code that sums the terms of one `SumTarget` in an order-independent way. The user's kernel adds
/// the terms, and a second kernel applies their sum. Each of the two has its own `Accumulator`, which
/// appends the same scratch arrays to its symbols.
class Accumulator {
public:
    Accumulator(ir::Function& function, const SumTarget& target) : function_(&function), target_(target) {}
    virtual ~Accumulator() = default;

    const std::vector<ScratchArray>& get_scratch_arrays() const { return scratch_arrays_; }

    virtual void begin_thread() {}
    virtual void end_thread() {}
    /// Adds `terms`, one optional f32 or f64 per component, to the element with the row-major index
    /// `element`. `thread` is the row-major index of the thread. Called once for each update in the IR.
    virtual void add_terms(const dynamic::Value& element, const dynamic::Value& thread,
                           const std::vector<std::optional<dynamic::Value>>& terms) = 0;
    /// Adds the sum of the terms of `element` to `destination`.
    virtual void apply_sum(const dynamic::Value& element, const dynamic::ElementRef& destination) const = 0;

protected:
    ir::Function& get_function() const { return *function_; }
    const SumTarget& get_target() const { return target_; }
    /// The scalar type of the terms.
    Scalar get_term_type() const { return get_compute_type(target_.type.scalar); }

    /// Returns the symbol of the new parameter.
    int add_scratch_array(const char* name, const ScratchArray& array);

private:
    ir::Function* function_;
    SumTarget target_;
    std::vector<ScratchArray> scratch_arrays_;
};

std::unique_ptr<Accumulator> make_record_accumulator(ir::Function& function, const SumTarget& target);

/// If `counts_updates` is true, `apply_sum` faults if there were more than `max_binned_update_count`.
std::unique_ptr<Accumulator> make_bin_accumulator(ir::Function& function, const SumTarget& target,
                                                  SumMethod method, bool counts_updates);

/// Returns the number of bins per component for `SumMethod::AllBins`.
int count_all_bins(Scalar scalar);

// Operations for the implementations of `Accumulator`. Values may be vectors.

dynamic::ElementRef get_scratch_element(int symbol, const dynamic::Value& index);

/// Returns 2^`exponent` as f64, or 0 if that is subnormal. `exponent` is i32 and at most 1023.
dynamic::Value make_power_of_two(const dynamic::Value& exponent);

/// Knuth's TwoSum: returns the rounded sum and its rounding error.
SplitSum add_exactly(const dynamic::Value& a, const dynamic::Value& b);

/// Returns the same sum with `high` rounded to nearest, and `low` as its rounding error.
SplitSum normalize_sum(const SplitSum& sum);

/// Adds the normalized `sum` to the value of `type` at `destination`. A zero `sum` preserves the value's
/// bits. A NaN result is canonical, because its payload would depend on the order of the terms.
void add_to_destination(const dynamic::ElementRef& destination, Type type, const SplitSum& sum);

} // namespace weft::codegen::deterministic
