#pragma once

#include <weft/dsl/arrays.hpp>
#include <weft/dsl/control.hpp>
#include <weft/dsl/usage.hpp>

#include <functional>
#include <memory>
#include <string_view>

#pragma GCC visibility push(default)

namespace weft {

/// A type-erased kernel. Copies share one trace.
class AnyKernel {
public:
    /// `body` declares the parameters and traces the code. It runs once, when the IR is first requested.
    /// `name` may list parameter names for use in messages, as in "scale(x, factor)".
    AnyKernel(std::string_view name, std::function<void()> body, Location location = Location::here());

    /// Wraps `function`, which must already be verified.
    explicit AnyKernel(ir::Function function);

    const std::string& name() const;

    /// The name, kind, type, rank and writability of each explicit parameter.
    std::span<const ir::Symbol> parameters() const;

    /// Returns the IR, tracing on first use. If tracing failed, every call rethrows the same `TraceError`.
    const std::shared_ptr<const ir::TracedFunction>& ir() const;

    /// Returns the IR in which only the compound assignments that can race in a launch of `kind` are atomic.
    const std::shared_ptr<const ir::TracedFunction>& ir(ir::LaunchKind kind, bool has_single_thread) const;

private:
    struct State;
    std::shared_ptr<State> state_;
};

namespace dynamic {

/// Distinguishes the instantiations of a kernel that is generic over run-time types.
struct KernelKey {
    std::vector<Type> types;
    std::vector<int> constants;

    bool operator==(const KernelKey&) const = default;
};

/// Returns the process-wide kernel for `name` and `key`, and traces `body` if there is none yet.
const AnyKernel& get_or_create_kernel(std::string_view name, const KernelKey& key,
                                      const std::function<void()>& body);

} // namespace dynamic

namespace detail {

template <class Parameter>
struct ParameterTraits {
    static_assert(dependent_false<Parameter>,
                  "a kernel parameter is a traced value (Float, Int, Vec3, ...), an Array, "
                  "a Row or a PerRow");
};

template <class T>
struct ParameterTraits<Var<T>> {
    using Operand = dynamic::Value;
    static ir::Symbol make_symbol() { return {.type = type_descriptor<T>}; }
    static Var<T> declare() { return Var<T>(dynamic::load_argument(dynamic::add_parameter(make_symbol()))); }
};

template <class Handle, ir::SymbolKind Kind, class T, int Rank>
struct ArrayParameterTraits {
    using Operand = dynamic::ArrayRef;
    static ir::Symbol make_symbol() {
        return {{}, Kind, type_descriptor<std::remove_const_t<T>>, Rank, !std::is_const_v<T>};
    }
    static Handle declare() { return Handle(dynamic::ArrayRef(dynamic::add_parameter(make_symbol()))); }
};

template <class T, int Rank>
struct ParameterTraits<Array<T, Rank>>
    : ArrayParameterTraits<Array<T, Rank>, ir::SymbolKind::Array, T, Rank> {};

template <class T, int Rank>
struct ParameterTraits<Row<T, Rank>> : ArrayParameterTraits<Row<T, Rank>, ir::SymbolKind::Row, T, Rank> {};

template <class T>
struct ParameterTraits<PerRow<T>> : ArrayParameterTraits<PerRow<T>, ir::SymbolKind::PerRow, T, 0> {};

/// Calls `body` from a constructor, because brace initialization guarantees left-to-right argument
/// evaluation.
struct CallInOrder {
    template <class Body, class... Arguments>
    explicit CallInOrder(const Body& body, Arguments&&... arguments) {
        body(std::forward<Arguments>(arguments)...);
    }
};

} // namespace detail

/// A kernel whose launch arguments are type-checked at compile time.
template <class Signature>
class Kernel;

template <class... Parameters>
class Kernel<void(Parameters...)> : public AnyKernel {
public:
    /// A capturing lambda is traced immediately, while its captured references are valid. Other callables are
    /// traced on first use, so that kernels at namespace scope add no startup time.
    template <class Body>
    Kernel(std::string_view name, Body body, Location location = Location::here())
        : AnyKernel(name, [body] {
              detail::CallInOrder{body, detail::ParameterTraits<Parameters>::declare()...};
          }, location) {
        if constexpr (!std::is_empty_v<Body> && !std::is_pointer_v<Body>) {
            ir();
        }
    }
};

template <class Body>
Kernel(std::string_view, Body) -> Kernel<typename detail::Signature<Body>::ByValue>;

} // namespace weft

#pragma GCC visibility pop
