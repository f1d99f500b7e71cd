#pragma once

#include <weft/dsl/control_macros.hpp>
#include <weft/dsl/var.hpp>

#include <optional>
#include <source_location>

#pragma GCC visibility push(default)

namespace weft {

namespace detail {

/// Scope guard of a traced block. Destruction before `finish` means that a native `break` or `return` exited
/// the block.
class BlockGuard {
public:
    BlockGuard(const char* construct, Location location);
    ~BlockGuard();
    BlockGuard(const BlockGuard&) = delete;
    BlockGuard& operator=(const BlockGuard&) = delete;

    bool is_open() const { return !finished_; }

protected:
    void finish() { finished_ = true; }
    Location location() const { return location_; }

private:
    const char* construct_;
    Location location_;
    int uncaught_exception_count_;
    bool finished_ = false;
};

/// Controls the two host iterations of `WEFT_IF`, one for each branch of the native `if` in the macro's
/// expansion.
class IfGuard : public BlockGuard {
public:
    explicit IfGuard(const Bool& condition, Location location = Location::here());
    ~IfGuard();
    IfGuard(const IfGuard&) = delete;
    IfGuard& operator=(const IfGuard&) = delete;

    bool is_then_branch() const { return is_then_branch_; }
    /// Throws `TraceError` if a native `continue` ended the current branch.
    void advance_branch();

    /// Called before each native `continue` inside a branch. Returns 0.
    static int record_continue(std::source_location statement = std::source_location::current());

private:
    struct NativeContinue {
        std::source_location statement;
        std::size_t event_count = 0;
        /// The statement has run before in this branch, so it belongs to a host loop inside the branch.
        bool is_repeated = false;
    };

    IfGuard* enclosing_;
    std::optional<NativeContinue> last_continue_;
    std::size_t event_count_ = 0;
    bool is_then_branch_ = true;
};

/// Controls the single host iteration that traces a loop body.
class LoopGuard : public BlockGuard {
public:
    using BlockGuard::BlockGuard;

    void open() const { dynamic::begin_loop(location()); }
    void close();

    static bool test(const Bool& condition) {
        dynamic::continue_while(condition.value());
        return true;
    }
};

class WhileGuard : public LoopGuard {
public:
    explicit WhileGuard(Location location = Location::here()) : LoopGuard("WEFT_WHILE", location) { open(); }
};

/// Traces one call of a `Function`.
class CallScope {
public:
    /// `result` receives the value of `WEFT_RETURN`. It is null for a function that returns void.
    CallScope(const dynamic::Variable* result, Location location);
    ~CallScope();
    CallScope(const CallScope&) = delete;
    CallScope& operator=(const CallScope&) = delete;

    static void finish();
    static void emit_return(const dynamic::Value* value, Location location);

private:
    const dynamic::Variable* result_;
    const CallScope* caller_;
};

void trace_break(Location location);
void trace_continue(Location location);

inline void trace_return(Location location) {
    CallScope::emit_return(nullptr, location);
}

template <class A>
void trace_return(Location location, const A& result) {
    const dynamic::Value value = [&] {
        if constexpr (std::is_arithmetic_v<A> && !std::same_as<A, bool>) {
            return dynamic::Value(std::conditional_t<std::integral<A>, std::int64_t, double>(result));
        } else {
            return to_dynamic<HostOf<A>>(result);
        }
    }();
    CallScope::emit_return(&value, location);
}

/// The signature of a lambda, as a plain function type.
template <class Callable>
struct Signature : Signature<decltype(&Callable::operator())> {};

template <class Result, class Closure, class... Parameters>
struct Signature<Result (Closure::*)(Parameters...) const> : Signature<Result (*)(Parameters...)> {};

template <class Result, class... Parameters>
struct Signature<Result (*)(Parameters...)> {
    using Type = Result(Parameters...);
    using ByValue = Result(std::remove_cvref_t<Parameters>...);
};

} // namespace detail

/// A traced counted loop: `for (Int j : range(n))`. The bounds are evaluated once, and `j` is a copy of the
/// induction variable.
class range { // NOLINT(readability-identifier-naming): used like a function
public:
    explicit range(const Int& stop, Location location = Location::here()) : range(0, stop, 1, location) {}
    range(const Int& start, const Int& stop, int step = 1, Location location = Location::here())
        : start_(start), stop_(stop), step_(step), location_(location) {}

    struct End {};

    class Iterator : detail::LoopGuard {
    public:
        explicit Iterator(const range& bounds)
            : LoopGuard("loop", bounds.location_),
              counter_(dynamic::begin_range(bounds.start_.value(), bounds.stop_.value(), bounds.step_,
                                            location())) {}

        Int operator*() const { return Int(counter_); }
        void operator++() { close(); }
        bool operator!=(End /*end*/) const { return is_open(); }

    private:
        dynamic::Value counter_;
    };

    Iterator begin() const { return Iterator(*this); }
    static End end() { return {}; }

private:
    Int start_;
    Int stop_;
    int step_;
    Location location_;
};

/// An inlined function that supports early return with `WEFT_RETURN`. Without early returns, an ordinary C++
/// function suffices.
template <class Body, class Signature = typename detail::Signature<Body>::Type>
class Function;

template <class Body, class Result, class... Parameters>
class Function<Body, Result(Parameters...)> {
public:
    constexpr explicit Function(Body body, Location location = Location::here())
        : body_(std::move(body)), location_(location) {}

    Result operator()(Parameters... arguments) const {
        if constexpr (std::is_void_v<Result>) {
            const detail::CallScope call(nullptr, location_);
            body_(arguments...);
            detail::CallScope::finish();
        } else {
            const dynamic::Variable result(Result().value());
            const detail::CallScope call(&result, location_);
            result.set(body_(arguments...).value());
            detail::CallScope::finish();
            return Result(result.get());
        }
    }

private:
    Body body_;
    Location location_;
};

template <class Body>
Function(Body) -> Function<Body>;

} // namespace weft

#pragma GCC visibility pop

/// `WEFT_IF (condition) { ... } else { ... }`: each thread evaluates the condition at run time.
#define WEFT_IF(...) WEFT_DETAIL_IF(__VA_ARGS__)
#define WEFT_WHILE(...) WEFT_DETAIL_WHILE(__VA_ARGS__)
#define WEFT_BREAK ::weft::detail::trace_break(::weft::Location::here())
#define WEFT_CONTINUE ::weft::detail::trace_continue(::weft::Location::here())

/// Returns from the innermost `weft::Function`, with an optional result. Outside a function, terminates the
/// thread.
#define WEFT_RETURN(...) ::weft::detail::trace_return(::weft::Location::here() __VA_OPT__(, ) __VA_ARGS__)
