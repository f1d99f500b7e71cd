#pragma once

#include "kernels/primitives/support.hpp"

namespace weft::primitives {

/// One pass of a radix sort: a stable sort by the digit of `digit_bits` bits that starts at bit `shift`.
struct SortPass {
    AnyArray keys;
    AnyArray values;
    AnyArray sorted_keys;
    AnyArray sorted_values;
    int shift = 0;
    int digit_bits = 0;
};

/// Maps `key` to an unsigned integer with the same ordering, and returns its digit at bit `shift` as an i32.
/// `radix` is a power of two.
inline Value extract_digit(const Value& key, const Value& shift, const Value& radix) {
    const Scalar unsigned_type = get_unsigned_type(get_scalar_size(key.scalar()));
    const int sign_bit = (8 * get_scalar_size(unsigned_type)) - 1;
    const Value bits = bitcast(key, unsigned_type);
    const Value sign = Value(1).as(unsigned_type) << sign_bit;
    const Value ordered = is_unsigned(key.scalar())
                              ? bits
                              : bits ^ (is_float(key.scalar()) ? -(bits >> sign_bit) | sign : sign);
    return convert(ordered >> convert(shift, unsigned_type), Scalar::I32) & (radix - 1);
}

inline constexpr int sort_tile_size = 2048;
inline constexpr int max_tile_digit_bits = 8;

/// Runs `pass` on a GPU. `counters` has at least one element per tile and digit value.
void run_tile_pass(const SortPass& pass, const AnyArray& counters);

} // namespace weft::primitives
