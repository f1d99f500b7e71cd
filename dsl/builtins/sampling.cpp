// Sampling from distributions. Each function consumes random numbers in the same order as Warp, and so
// produces the same samples.

#include <weft/dsl/builtins.hpp>

#include <numbers>

namespace weft::dynamic {
namespace {

/// Samples uniformly from the cap of the unit sphere with z >= 1 - `cap_height`.
Value sample_cap(Value& state, int cap_height) {
    const Value depth = randf(state) * cap_height;
    return join({sample_unit_ring(state) * sqrt(depth * (2 - depth)), 1 - depth});
}

Value sample_sector(Value& state, int cap_height) {
    const Value direction = sample_cap(state, cap_height);
    return direction * cbrt(randf(state));
}

/// Computes log(k!) by Stirling's series. A small `k` is first shifted into the range where the series is
/// accurate.
Value compute_log_factorial(const Value& k) {
    constexpr int shift = 6;
    const Value is_small = k < shift;
    Value shift_product = k + 1;
    for (int step = 2; step <= shift; ++step) {
        shift_product = shift_product * (k + step);
    }
    const Value x = select(is_small, k + (shift + 1), k + 1);
    const Value tail = fma(fma(1 / (x * x), 1.0 / 1260, -1.0 / 360), 1 / (x * x), 1.0 / 12) / x;
    return tail + log(Value(2 * std::numbers::pi)) * 0.5 + (x - 0.5) * log(x) - x -
           log(select(is_small, shift_product, 1));
}

/// Knuth's method: counts uniform samples until their product is at most exp(-mean).
void sample_poisson_knuth(const Variable& state, const Value& mean, const Variable& count) {
    const Value threshold = exp(-mean);
    const Variable product(Value(1.0));
    begin_loop();
    Value next_state = state.get();
    product.set(product.get() * randf(next_state));
    state.set(next_state);
    continue_while(product.get() > threshold);
    count.set(count.get() + 1);
    end_loop();
}

/// Hörmann's transformed rejection with squeeze (PTRS), with the constants from the paper.
void sample_poisson_ptrs(const Variable& state, const Value& mean, const Variable& count) {
    const Value b = sqrt(mean) * 2.53 + 0.931;
    const Value a = b * 0.02483 - 0.059;
    const Value hat_area = 1.1328 / (b - 3.4) + 1.1239;
    const Value squeeze = 0.9277 - 3.6224 / (b - 2);
    begin_loop();
    Value next_state = state.get();
    const Value u = randf(next_state) - 0.5;
    const Value v = randf(next_state);
    state.set(next_state);
    const Value margin = 0.5 - abs(u);
    const Value k = floor((a * 2 / margin + b) * u + mean + 0.43);
    count.set(convert(k, Scalar::U32));
    // An infinite `mean` would fail both acceptance tests forever.
    continue_while(((margin < 0.07) | (v > squeeze)) & isfinite(mean));
    const Value is_rejected = (k < 0) | ((margin < 0.013) & (v > margin));
    continue_while(is_rejected | (log(v * hat_area / (a / (margin * margin) + b)) >
                                  k * log(mean) - mean - compute_log_factorial(k)));
    end_loop();
}

} // namespace

Value sample_triangle(Value& state) {
    const Value sqrt_u = sqrt(randf(state));
    return join({1 - sqrt_u, randf(state) * sqrt_u});
}

Value sample_unit_ring(Value& state) {
    const Value angle = randf(state) * (2 * std::numbers::pi);
    return join({cos(angle), sin(angle)});
}

Value sample_unit_disk(Value& state) {
    const Value radius = sqrt(randf(state));
    return sample_unit_ring(state) * radius;
}

Value sample_box(Value& state, int dimension_count) {
    return tabulate(Type::vector(Scalar::F32, dimension_count),
                    [&](int /*axis*/) { return randf(state) - 0.5; });
}

Value sample_unit_square(Value& state) {
    return sample_box(state, 2);
}

Value sample_unit_cube(Value& state) {
    return sample_box(state, 3);
}

Value sample_unit_sphere(Value& state) {
    return sample_sector(state, 2);
}

Value sample_unit_sphere_surface(Value& state) {
    return sample_cap(state, 2);
}

Value sample_unit_hemisphere(Value& state) {
    return sample_sector(state, 1);
}

Value sample_unit_hemisphere_surface(Value& state) {
    return sample_cap(state, 1);
}

Value poisson(Value& state, const Value& mean) {
    const Variable stream(state);
    const Variable count(Value::zero(Scalar::U32));
    begin_if(mean >= 10);
    sample_poisson_ptrs(stream, mean, count);
    begin_else();
    emit_if(mean != 0, [&] { sample_poisson_knuth(stream, mean, count); });
    end_if();
    state = stream.get();
    return count.get();
}

} // namespace weft::dynamic
