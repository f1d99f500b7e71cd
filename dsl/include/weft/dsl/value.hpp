#pragma once

#include <weft/dsl/error.hpp>
#include <weft/dsl/ir.hpp>

#pragma GCC visibility push(default)

/// Dynamically typed traced values. Built-ins and passes use them directly, and the front ends wrap them. All
/// operations emit into the calling thread's current `ir::Builder`.
namespace weft::dynamic {

/// An immutable value of any type. A C++ number becomes an untyped literal, which adopts the type of the
/// other operands.
class Value {
public:
    Value(int literal) : Value(std::int64_t{literal}) {}
    Value(std::uint32_t literal) : Value(std::int64_t{literal}) {}
    Value(std::int64_t literal) : type_(Scalar::I32), integer_(literal) {}
    Value(double literal) : type_(Scalar::F32), float_(literal) {}
    explicit Value(const Constant& constant, Location location = {});
    /// Constructs a scalar from one component, or a vector from several.
    explicit Value(ir::Values components);
    Value(Type type, ir::Values components) : type_(type), ids_(std::move(components)) {}

    static Value from_id(ir::ValueId id) { return Value(ir::Values{id}); }
    static Value zero(Type type) { return Value(Constant(type)); }

    /// A literal reports its default type, i32 or f32.
    const Type& type() const { return type_; }
    Scalar scalar() const { return type_.scalar; }
    int size() const { return type_.component_count; }
    bool is_literal() const { return ids_.empty(); }

    /// Materializes a literal as a constant of `target_type`. Any other value must already have that type.
    Value as(Type target_type) const;
    /// Like `as(Type)`, but specifies only the component type.
    Value as(Scalar target_scalar) const;

    /// Returns one component. A scalar is broadcast: every index returns it.
    Value operator[](int component) const { return from_id(id(component)); }
    Value operator()(int row, int column) const { return (*this)[(row * type_.columns()) + column]; }
    /// Returns the components starting at index `first`, as a value of `type`.
    Value extract_components(int first, Type type) const;

    ir::ValueId id(int component = 0) const;
    ir::Values ids() const { return is_literal() ? ir::Values{id()} : ids_; }
    void append_to(ir::Values& list) const;

private:
    Type type_;
    std::int64_t integer_ = 0;
    double float_ = 0;
    ir::Values ids_;
};

/// Throws a `TraceError` at the location of the innermost open scope.
[[noreturn]] void throw_trace_error(const std::string& message);

/// Applies `op` componentwise to operands that have a common type. Faults are reported at `location`.
Value apply(ir::Op op, const std::vector<Value>& operands, Location location = {});

/// Throws `TraceError` unless 0 <= `component_index` < `component_count`.
void check_component(int component_count, int component_index);

/// Concatenates the components of `values` into a vector.
Value join(const std::vector<Value>& values);
/// Concatenates the components of `values` into a value of `type`. For a struct, `values` are its fields.
Value assemble(Type type, const std::vector<Value>& values);

/// Returns a value of `type` whose component `k` is `generate(k)`.
template <class Generator>
Value tabulate(Type type, const Generator& generate) {
    ir::Values ids(type.component_count);
    for (int k = 0; k < type.component_count; ++k) {
        ids[k] = Value(generate(k)).as(type.get_component_layout(k).scalar).id();
    }
    return {type, std::move(ids)};
}

Value select(const Value& condition, const Value& if_true, const Value& if_false);
Value convert(const Value& value, Scalar to);
Value bitcast(const Value& value, Scalar to, Location location = {});

/// Emits one adjoint per input, of the input's type, from the inputs, the outputs and the outputs' adjoints.
/// It is called only during differentiation, which may happen long after tracing.
using GradientRule = std::function<std::vector<Value>(
    const std::vector<Value>& inputs, const std::vector<Value>& outputs, const std::vector<Value>& adjoints)>;

/// Returns `outputs` unchanged. Differentiation treats them as a function of `inputs` alone, with gradient
/// `rule`.
std::vector<Value> with_gradient(const std::vector<Value>& inputs, const std::vector<Value>& outputs,
                                 GradientRule rule);

inline Value operator-(const Value& a) {
    return apply(ir::Op::Neg, {a});
}
inline Value operator~(const Value& a) {
    return apply(ir::Op::Not, {a});
}
inline Value operator+(const Value& a, const Value& b) {
    return apply(ir::Op::Add, {a, b});
}
inline Value operator-(const Value& a, const Value& b) {
    return apply(ir::Op::Sub, {a, b});
}
inline Value operator*(const Value& a, const Value& b) {
    return apply(ir::Op::Mul, {a, b});
}
inline Value operator/(const Value& a, const Value& b) {
    return apply(ir::Op::Div, {a, b});
}
inline Value operator%(const Value& a, const Value& b) {
    return apply(ir::Op::Rem, {a, b});
}
inline Value operator&(const Value& a, const Value& b) {
    return apply(ir::Op::And, {a, b});
}
inline Value operator|(const Value& a, const Value& b) {
    return apply(ir::Op::Or, {a, b});
}
inline Value operator^(const Value& a, const Value& b) {
    return apply(ir::Op::Xor, {a, b});
}
inline Value operator<<(const Value& a, const Value& b) {
    return apply(ir::Op::Shl, {a, b});
}
inline Value operator>>(const Value& a, const Value& b) {
    return apply(ir::Op::Shr, {a, b});
}
inline Value operator==(const Value& a, const Value& b) {
    return apply(ir::Op::Eq, {a, b});
}
inline Value operator!=(const Value& a, const Value& b) {
    return apply(ir::Op::Ne, {a, b});
}
inline Value operator<(const Value& a, const Value& b) {
    return apply(ir::Op::Lt, {a, b});
}
inline Value operator<=(const Value& a, const Value& b) {
    return apply(ir::Op::Le, {a, b});
}
inline Value operator>(const Value& a, const Value& b) {
    return apply(ir::Op::Lt, {b, a});
}
inline Value operator>=(const Value& a, const Value& b) {
    return apply(ir::Op::Le, {b, a});
}

/// Records the builder that created a handle, so that using the handle in another trace throws instead of
/// referring to an unrelated value.
class TraceTag {
public:
    explicit TraceTag(Location location = {});
    void check_current_trace() const;
    Location location() const { return location_; }

private:
    std::uint64_t serial_;
    Location location_;
};

/// A reference to an array parameter or a local array.
class ArrayRef {
public:
    explicit ArrayRef(int symbol);

    /// Creates a zero-initialized local array.
    static ArrayRef create_local(Type type, const std::vector<int>& shape, Location location);

    int symbol() const;
    const ir::Symbol& declaration() const;
    Value extent(int dimension) const;
    Value capacity() const;
    void resize(const Value& count, Location location) const;

private:
    TraceTag trace_tag_;
    int symbol_;
};

/// An lvalue: an array element, or a contiguous range of its components.
struct ElementRef {
    int symbol = 0;
    ir::Values indices;
    int component = 0;
    int line = 0;

    ElementRef() = default;
    ElementRef(const ArrayRef& array, const std::vector<Value>& subscripts, Location location);

    /// Loads the whole element, or a value of `type` starting at `component`.
    Value load() const;
    Value load(Type type) const;
    void store(const Value& value) const;
    /// Emits one atomic operation per component, and returns the previous values.
    Value atomic(ir::Op op, const std::vector<Value>& operands) const;
    /// Emits a compare-and-swap loop that replaces the component's value `x` with `compute(x)`, and returns
    /// `x`.
    Value update_atomically(Scalar type, const std::function<Value(const Value&)>& compute) const;

private:
    ir::Instr make_write_instr(ir::Op op, int offset) const;
};

/// A mutable value, in scope until the end of the declaring block. Copies of this handle refer to the same
/// variable.
class Variable {
public:
    explicit Variable(const Value& initial, Location location = {});

    /// Declares a zero-initialized variable in the enclosing scope at `depth` (see `ir::Builder::depth`).
    static Variable declare_hoisted(Type type, std::size_t depth);

    /// Returns a variable of `type` that aliases the components starting at index `first`.
    Variable extract_components(int first, Type type) const { return {trace_tag_, type, first_ + first}; }

    Type type() const { return type_; }
    Value get() const;
    void set(const Value& value) const;

    /// Records that this scalar variable contains `component` of the value `loaded` from `element`.
    void set_load_origin(const ElementRef& element, const Value& loaded, int component) const;
    bool has_load_origin() const;
    /// Returns the element to store to when this variable is a temporary, as in `a[i] = x`.
    ElementRef get_store_target() const;

private:
    Variable(const TraceTag& trace_tag, Type type, std::uint32_t first)
        : trace_tag_(trace_tag), type_(type), first_(first) {}

    TraceTag trace_tag_;
    Type type_;
    std::uint32_t first_ = 0;
};

void begin_if(const Value& condition, Location location = {});
void begin_else();
void end_if();

/// Traces `body` inside an `if` on `condition`.
template <class Body>
void emit_if(const Value& condition, const Body& body) {
    begin_if(condition);
    body();
    begin_else();
    end_if();
}

void begin_loop(Location location = {});
void end_loop();
/// Exits the innermost loop if `condition` is false.
void continue_while(const Value& condition);

/// Opens a loop from `start` to `stop` (exclusive) in increments of `step`, and returns its induction
/// variable.
Value begin_range(const Value& start, const Value& stop, int step = 1, Location location = {});
/// The overload for a run-time `step`. The loop has no iterations if `step` is 0.
Value begin_range(const Value& start, const Value& stop, const Value& step, Location location = {});

template <class Body>
void for_range(const Value& start, const Value& stop, const Body& body) {
    body(begin_range(start, stop));
    end_loop();
}

/// Adds a parameter to the kernel being traced and returns its symbol.
int add_parameter(ir::Symbol parameter);
Value load_argument(int symbol);

/// Faults unless 0 <= `index` < `extent`. The fault report refers to the indexed object as `name`.
void check_index(const Value& index, const Value& extent, std::string_view name, Location location);

/// Faults if `condition` is false. The fault report appends `message` to the kernel's name, as in "received a
/// negative mass".
void require(const Value& condition, std::string_view message, Location location);

/// Accesses the members of the resource identified by `id`, as implicit parameters that the runtime binds at
/// launch. The constructor emits a validity check of `id`.
class ResourceRef {
public:
    ResourceRef(const Value& id, std::string_view kind, Location location);

    ArrayRef get_array(std::string_view member, Type type) const;
    Value load_value(std::string_view member, Type type) const;
    /// Loads element `index` of the array `member`.
    Value load_element(std::string_view member, Type type, const Value& index) const;

private:
    int get_or_add_symbol(std::string_view member, ir::SymbolKind kind, Type type) const;

    ir::ResourceOrigin origin_;
    Location location_;
};

Value get_thread_index(int dimension, int rank, Location location = {});
Value get_row_index();
Value get_element_index();

} // namespace weft::dynamic

#pragma GCC visibility pop
