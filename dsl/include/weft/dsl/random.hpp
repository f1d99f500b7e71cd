#pragma once

#include <weft/dsl/arrays.hpp>

#pragma GCC visibility push(default)

/// Warp-compatible random number generation. The state is a `UInt` variable or array element, and each sample
/// advances it.
namespace weft {

namespace detail {

template <class State>
concept RandomState = std::same_as<std::remove_reference_t<State>, UInt>;

template <class T, class State, class Sampler>
Var<T> sample_and_advance(State&& state, const Sampler& sampler) {
    dynamic::Value next_state = state.value();
    const dynamic::Value sample = sampler(next_state);
    if (std::is_lvalue_reference_v<State> || state.variable().has_load_origin()) {
        std::forward<State>(state) = UInt(next_state);
    }
    return Var<T>(sample);
}

} // namespace detail

inline UInt rand_init(const Int& seed) {
    return UInt(dynamic::rand_init(seed.value()));
}

inline UInt rand_init(const Int& seed, const Int& offset) {
    return UInt(dynamic::rand_init(seed.value(), offset.value()));
}

template <detail::RandomState State>
UInt randu(State&& state) {
    return detail::sample_and_advance<std::uint32_t>(std::forward<State>(state),
                                                     [](auto& s) { return dynamic::randu(s); });
}

/// Uniform in [`low`, `high`).
template <detail::RandomState State>
UInt randu(State&& state, const UInt& low, const UInt& high, Location location = Location::here()) {
    return detail::sample_and_advance<std::uint32_t>(std::forward<State>(state), [&](auto& s) {
        return dynamic::randu(s, low.value(), high.value(), location);
    });
}

template <detail::RandomState State>
Int randi(State&& state) {
    return detail::sample_and_advance<int>(std::forward<State>(state),
                                           [](auto& s) { return dynamic::randi(s); });
}

/// Uniform in [`low`, `high`).
template <detail::RandomState State>
Int randi(State&& state, const Int& low, const Int& high, Location location = Location::here()) {
    return detail::sample_and_advance<int>(std::forward<State>(state), [&](auto& s) {
        return dynamic::randi(s, low.value(), high.value(), location);
    });
}

/// Uniform in [0, 1).
template <detail::RandomState State>
Float randf(State&& state) {
    return detail::sample_and_advance<float>(std::forward<State>(state),
                                             [](auto& s) { return dynamic::randf(s); });
}

template <detail::RandomState State>
Float randf(State&& state, const Float& low, const Float& high) {
    return detail::sample_and_advance<float>(
        std::forward<State>(state), [&](auto& s) { return dynamic::randf(s, low.value(), high.value()); });
}

/// Standard normal.
template <detail::RandomState State>
Float randn(State&& state) {
    return detail::sample_and_advance<float>(std::forward<State>(state),
                                             [](auto& s) { return dynamic::randn(s); });
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types
/// Uniform samplers. Squares and cubes have unit side length and are centered at the origin; hemispheres have
/// z > 0.
#define WEFT_SAMPLER(name, Result)                                                                           \
    template <detail::RandomState State>                                                                     \
    Var<Result> name(State&& state) {                                                                        \
        return detail::sample_and_advance<Result>(std::forward<State>(state), dynamic::name);                \
    }
WEFT_SAMPLER(sample_triangle, vec2)
WEFT_SAMPLER(sample_unit_ring, vec2)
WEFT_SAMPLER(sample_unit_disk, vec2)
WEFT_SAMPLER(sample_unit_square, vec2)
WEFT_SAMPLER(sample_unit_cube, vec3)
WEFT_SAMPLER(sample_unit_sphere, vec3)
WEFT_SAMPLER(sample_unit_sphere_surface, vec3)
WEFT_SAMPLER(sample_unit_hemisphere, vec3)
WEFT_SAMPLER(sample_unit_hemisphere_surface, vec3)
#undef WEFT_SAMPLER
// NOLINTEND(bugprone-macro-parentheses)

/// Samples an index from the cumulative distribution `cdf`.
template <detail::RandomState State>
Int sample_cdf(State&& state, const Array<const float>& cdf) {
    return lower_bound(cdf, randf(std::forward<State>(state)));
}

template <detail::RandomState State>
UInt poisson(State&& state, const Float& mean) {
    return detail::sample_and_advance<std::uint32_t>(
        std::forward<State>(state), [&](auto& s) { return dynamic::poisson(s, mean.value()); });
}

/// Gradient noise at a point of 1 to 4 dimensions. `state` seeds the field and is not advanced.
template <class Point>
Float noise(const UInt& state, const Var<Point>& point) {
    return Float(dynamic::noise(state.value(), point.value()));
}

/// Periodic gradient noise, with an integer period along each axis.
template <class Point, class Periods>
Float pnoise(const UInt& state, const Var<Point>& point, const Var<Periods>& periods,
             Location location = Location::here()) {
    return Float(dynamic::pnoise(state.value(), point.value(), periods.value(), location));
}

/// A divergence-free noise field. A fourth coordinate is time.
template <int N, class Result = vec<float, N == 2 ? 2 : 3>>
Var<Result> curlnoise(const UInt& state, const Var<vec<float, N>>& point, const UInt& octaves = 1,
                      const Float& lacunarity = 2, const Float& gain = 0.5) {
    return Var<Result>(
        dynamic::curlnoise(state.value(), point.value(), octaves.value(), lacunarity.value(), gain.value()));
}

} // namespace weft

#pragma GCC visibility pop
