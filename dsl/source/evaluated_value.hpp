#pragma once

#include "dsl/source/module.hpp"
#include "dsl/source/number.hpp"

/// The results of evaluating expressions while Warp source is traced.
namespace weft::source {

using dynamic::Value;

struct EvaluatedValue;
using EvaluatedValues = std::vector<EvaluatedValue>;

/// The compile-time value of a variable. It is valid while `block`, the block that assigned it, is open.
struct KnownConstant {
    std::optional<Number> number;
    std::weak_ptr<const void> block;
    /// The unrounded value of the constant expression that was assigned, if it was one.
    std::optional<Number> exact_number;
};

/// An unloaded reference to components of a value, a variable or an array element.
struct Reference {
    using Root = std::variant<Value, dynamic::Variable, dynamic::ElementRef>;

    Reference(Root root_storage, Type value_type);

    Root root;
    Type type;
    std::vector<int> components;
    /// The run-time offset that a traced index adds to each of `components`. Its value is one of
    /// `possible_offsets`.
    std::optional<Value> dynamic_offset;
    std::vector<int> possible_offsets{0};
    bool is_selection = false; ///< Whether it is the result of indexing a vector or matrix.
    std::shared_ptr<KnownConstant> known_constant;

    Reference extract_components(int first, Type value_type) const;

    Value load() const;
    void store(const Value& value) const;
    /// Requires `root` to be an array element. Returns the previous value.
    Value apply_atomic(ir::Op op, const std::vector<Value>& operands) const;
};

/// A compound value whose structure is known at compile time.
struct Aggregate {
    enum class Kind : std::uint8_t {
        Tuple,
        Dictionary, ///< Alternating keys and values.
        Range,      ///< Start, stop and step.
        Slice,      ///< Start, stop and step, each of which may be `None`.
        /// A view of the array `symbol`. The element for each dimension is `None` for the full extent, a
        /// fixed index, or a tuple of start, step and extent.
        Array,
        StructWithArrays, ///< The fields of a struct that contains arrays.
    };

    Kind kind = Kind::Tuple;
    EvaluatedValues elements;
    int symbol = 0;
    const Definition* struct_definition = nullptr;
    bool is_list = false; ///< Whether a `Tuple` is a Python list, which host code can modify.
};

/// A type used as an annotation or as a constructor.
struct TypeName {
    enum class Kind : std::uint8_t { Value, Array, Reference, StructWithArrays };

    Kind kind = Kind::Value;
    std::optional<Type> type; ///< Absent for `Any`.
    int rank = 0;             ///< The rank of an array type; 0 matches any rank.
    const Definition* struct_definition = nullptr;

    bool is_generic() const {
        return kind != Kind::StructWithArrays && (!type || (kind == Kind::Array && rank == 0));
    }
};

/// The dotted name of an object in a library that is not loaded: "warp", "warp.sin", "builtins.range".
struct ExternalName {
    std::string path;

    std::string_view library() const { return std::string_view(path).substr(0, path.find('.')); }
    std::string_view name() const { return std::string_view(path).substr(path.rfind('.') + 1); }
};

/// The `@wp.func` definitions of one name, in reverse source order.
using Overloads = std::vector<const Definition*>;

struct None {};

struct EvaluatedValue : std::variant<None, Number, std::string, Value, Reference, Aggregate, TypeName,
                                     ExternalName, Overloads, const Scope*> {
    using variant::variant;

    template <class T>
    const T* as() const {
        return std::get_if<T>(this);
    }
    const Aggregate* as(Aggregate::Kind kind) const {
        return as<Aggregate>() != nullptr && as<Aggregate>()->kind == kind ? as<Aggregate>() : nullptr;
    }
    bool is_none() const { return as<None>() != nullptr; }

    /// The type in a kernel of a `Number`, `Value` or `Reference`; nullopt for the other alternatives.
    std::optional<Type> type() const;
};

inline EvaluatedValue make_tuple_value(EvaluatedValues elements) {
    return Aggregate{Aggregate::Kind::Tuple, std::move(elements)};
}

/// Returns a description for error messages, such as "vec3f" or "a tuple".
std::string describe(const EvaluatedValue& value);
std::string describe(const TypeName& type);

// The conversions below throw `TraceError` if `value` has the wrong alternative.

/// Returns `value` with every reference loaded, recursively.
EvaluatedValue load(const EvaluatedValue& value);
Value to_value(const EvaluatedValue& value);
/// Converts a `Number` to `type` at full precision. Any other value must already have that scalar type.
Value to_value(const EvaluatedValue& value, Scalar type);
int to_constant_int(const EvaluatedValue& value);
Type to_value_type(const EvaluatedValue& value);
/// Applies Python's truth value testing.
EvaluatedValue to_boolean(const EvaluatedValue& value);

/// Returns a copy of `prototype` in which each number or traced value is replaced by a reference to a new
/// variable, declared in the builder's block at `depth`.
EvaluatedValue make_storage(const EvaluatedValue& prototype, std::size_t depth);
/// Whether `source` can be stored in `storage`. Only traced values can change at run time, so the
/// compile-time parts of both must be equal.
bool can_store(const EvaluatedValue& storage, const EvaluatedValue& source);
void store(const EvaluatedValue& storage, const EvaluatedValue& source,
           const std::shared_ptr<const void>& block);
/// If `keeps_rounded`, only `KnownConstant::exact_number` is discarded.
void invalidate_known_constants(const EvaluatedValue& storage, bool keeps_rounded = false);

} // namespace weft::source
