#include <weft/dsl/builtins.hpp>

#include <numbers>

namespace weft::dynamic {
namespace {

/// One step of the PCG generator with its RXS-M-XS output function, used as a hash.
Value hash_pcg(const Value& state) {
    const Value stepped = state * 747796405U + 2891336453U;
    const Value mixed = ((stepped >> ((stepped >> 28) + 4)) ^ stepped) * 277803737U;
    return (mixed >> 22) ^ mixed;
}

Value to_u32(const Value& x) {
    return convert(x, Scalar::U32);
}

} // namespace

Value rand_init(const Value& seed) {
    return hash_pcg(to_u32(seed));
}

Value rand_init(const Value& seed, const Value& offset) {
    return hash_pcg(to_u32(seed) + hash_pcg(to_u32(offset)));
}

Value randu(Value& state) {
    return state = hash_pcg(state);
}

Value randu(Value& state, const Value& low, const Value& high, Location location) {
    return apply(ir::Op::Rem, {randu(state), high - low}, location) + low;
}

Value randi(Value& state) {
    return convert(randu(state), Scalar::I32);
}

Value randi(Value& state, const Value& low, const Value& high, Location location) {
    return convert(randu(state, to_u32(low), to_u32(high), location), Scalar::I32);
}

Value randf(Value& state) {
    // The 24 bits fit in an i32, which every target converts to f32 in one instruction.
    return convert(convert(randu(state) >> 8, Scalar::I32), Scalar::F32) * 0x1p-24;
}

Value randf(Value& state, const Value& low, const Value& high) {
    return fma(high - low, randf(state), low);
}

Value randn(Value& state) {
    const Value radius = sqrt(-2 * log(randf(state) + 5.96e-8)); // Warp's offset avoids log(0).
    return radius * cos(2 * std::numbers::pi * randf(state));
}

} // namespace weft::dynamic
