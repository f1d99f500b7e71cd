#pragma once

#include <weft/dsl/value.hpp>

#include <optional>

namespace weft::source {

/// A compile-time Python number. The functions in this header report errors by throwing `TraceError`.
class Number {
public:
    /// Represents every signed and unsigned 64-bit integer.
    __extension__ using WideInteger = __int128;

    static Number from_bool(bool value) { return {Scalar::Bool, value ? 1 : 0, 0}; }
    static Number from_integer(WideInteger value);
    static Number from_real(double value) { return {Scalar::F32, 0, value}; }
    static Number parse(std::string_view literal);

    /// The scalar type of this number in a kernel: bool, i32 or f32.
    Scalar scalar() const { return scalar_; }
    bool is_real() const { return scalar_ == Scalar::F32; }
    bool to_bool() const { return to_real() != 0; }
    double to_real() const { return is_real() ? real_ : static_cast<double>(integer_); }
    /// Truncates a real number toward zero.
    WideInteger to_integer() const;

    dynamic::Value emit_constant() const;
    /// Converts directly to `type`, without rounding to 32 bits first, as `wp.float64(0.1)` does. Integers
    /// wrap.
    dynamic::Value emit_constant_as(Scalar type) const;

private:
    Number(Scalar scalar, WideInteger integer, double real)
        : scalar_(scalar), integer_(integer), real_(real) {}

    Scalar scalar_;
    WideInteger integer_;
    double real_;
};

/// Evaluates the arithmetic or comparison `a op b` with Python's semantics.
Number evaluate_python_operator(std::string_view op, const Number& a, const Number& b);

/// Constant-folds `a op b` with kernel semantics. Returns nullopt unless both operands are int32 and the
/// result does not depend on the rules for negative or zero division operands or out-of-range shifts.
std::optional<Number> fold_kernel_operator(std::string_view op, const Number& a, const Number& b);

/// Evaluates `a op b` with a kernel's rules for types and division, but in float64 or without integer
/// overflow. Returns nullopt if a kernel rejects the operands, or if the result is undefined or too large.
std::optional<Number> fold_exact_operator(std::string_view op, const Number& a, const Number& b);
/// Evaluates the built-in `name` likewise. Returns nullopt if it differs from the Python function of that
/// name.
std::optional<Number> fold_exact_function(std::string_view name, std::span<const Number> arguments);

/// Evaluates the Python, `math` or NumPy function `name`. Returns nullopt if no function has that name and
/// argument count.
std::optional<Number> evaluate_python_function(std::string_view name, std::span<const Number> arguments);

/// Looks up a constant of `math`, NumPy or Warp, such as `pi`.
std::optional<Number> find_named_constant(std::string_view name);

} // namespace weft::source
