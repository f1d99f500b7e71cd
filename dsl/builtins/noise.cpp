// Perlin gradient noise in one to four dimensions, with Warp's lattice hash.

#include <weft/dsl/builtins.hpp>

#include <format>

namespace weft::dynamic {
namespace {

/// A noise value and its gradient. Dead-code elimination removes the unused one.
struct Sample {
    Value value;
    Value gradient;
};

/// The lattice cell that contains a point.
class Cell {
public:
    explicit Cell(const Value& point)
        : fraction_(point - floor(point)), low_(convert(floor(point), Scalar::I32)), high_(low_ + 1) {
        if (point.scalar() != Scalar::F32 || point.size() > 4) {
            throw_trace_error(std::format("noise requires a point of 1 to 4 f32 coordinates, got {}",
                                          to_string(point.type())));
        }
    }

    Cell& apply_periods(const Value& periods, Location location) {
        low_ = apply(ir::Op::Rem, {low_, periods}, location);
        high_ = apply(ir::Op::Rem, {low_ + 1, periods}, location);
        return *this;
    }

    Sample sample(const Value& state) const { return interpolate(state, fraction_.size(), 0); }

private:
    /// Interpolates along the first `axis_count` axes. `corner` has one bit for each remaining axis.
    Sample interpolate(const Value& state, int axis_count, int corner) const {
        if (axis_count == 0) {
            return sample_corner(state, corner);
        }
        const int axis = axis_count - 1;
        const Sample lower = interpolate(state, axis, corner);
        const Sample upper = interpolate(state, axis, corner | (1 << axis));
        const Value t = fraction_[axis];
        const Value weight = t * t * t * (t * (t * 6 - 15) + 10);
        const Value difference = upper.value - lower.value;
        const Value gradient = (upper.gradient - lower.gradient) * weight + lower.gradient;
        return {difference * weight + lower.value, tabulate(gradient.type(), [&](int k) {
            return k == axis ? gradient[k] + difference * (t * t * (t * (t - 2) + 1) * 30) : gradient[k];
        })};
    }

    Sample sample_corner(const Value& state, int corner) const {
        constexpr std::array primes{73856093U, 19349663U, 53471161U, 10000019U};
        const int dimension_count = fraction_.size();
        Value seed = Value::zero(Scalar::U32);
        for (int k = 0; k < dimension_count; ++k) {
            const Value term =
                convert(((corner >> k & 1) != 0 ? high_ : low_)[k], Scalar::U32) * primes.at(k);
            seed = seed ^ (k == dimension_count - 1 ? term + state : term);
        }
        const Value gradient =
            dimension_count == 1 ? randf(seed) * 2 - 1 : normalize(sample_box(seed, dimension_count));
        return {dot(tabulate(fraction_.type(), [&](int k) { return fraction_[k] - (corner >> k & 1); }),
                    gradient),
                gradient};
    }

    Value fraction_;
    Value low_;
    Value high_;
};

/// In 2D, returns the gradient of one field rotated by 90 degrees counterclockwise. Otherwise returns the
/// curl of three fields.
Value compute_curl(const Cell& cell, const Variable& state, bool is_2d) {
    const Value a = cell.sample(state.get()).gradient;
    if (is_2d) {
        return join({-a[1], a[0]});
    }
    state.set(rand_init(state.get(), 10019689));
    const Value b = cell.sample(state.get()).gradient;
    state.set(rand_init(state.get(), 13112221));
    const Value c = cell.sample(state.get()).gradient;
    return join({c[1] - b[2], a[2] - c[0], b[0] - a[1]});
}

} // namespace

Value noise(const Value& state, const Value& point) {
    return Cell(point).sample(state).value;
}

Value pnoise(const Value& state, const Value& point, const Value& periods, Location location) {
    return Cell(point).apply_periods(periods, location).sample(state).value;
}

Value curlnoise(const Value& state, const Value& point, const Value& octaves, const Value& lacunarity,
                const Value& gain) {
    const bool is_2d = point.size() == 2;
    const Variable stream(state);
    const Variable total(Value::zero(Type::vector(Scalar::F32, is_2d ? 2 : 3)));
    const Variable frequency(Value(1.0));
    const Variable amplitude(Value(1.0));
    for_range(0, convert(octaves, Scalar::I32), [&](const Value& /*octave*/) {
        total.set(total.get() + compute_curl(Cell(point * frequency.get()), stream, is_2d) * amplitude.get());
        frequency.set(frequency.get() * lacunarity);
        amplitude.set(amplitude.get() * gain);
    });
    return total.get();
}

} // namespace weft::dynamic
