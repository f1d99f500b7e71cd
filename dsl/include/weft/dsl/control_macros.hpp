#pragma once

// A system header, so that compilers accept the macro named `continue`, and nested blocks that declare the
// same names, without warnings.
#pragma GCC system_header

#pragma GCC visibility push(default)

namespace weft::detail {

/// Ignores a native `continue` outside any `WEFT_IF`.
struct NullContinueObserver {
    static consteval int record_continue() { return 0; }
};

} // namespace weft::detail

#pragma GCC visibility pop

using weft_continue_observer = weft::detail::NullContinueObserver;

// In the host loop of `WEFT_IF`, a native `continue` has the same effect as reaching the end of the branch,
// so only a macro can detect it. This macro executes the `continue` unchanged. `weft_continue_observer` is
// `IfGuard` inside a `WEFT_IF`, and generates no code elsewhere.
#define continue                                                                                             \
    switch (weft_continue_observer::record_continue())                                                       \
    default: continue

#ifdef __clang__ // Clang's precompiled headers do not preserve pushed macros.
#define WEFT_DETAIL_OBSERVE_CONTINUE
#else // The macro stays undefined until the first `WEFT_IF`, so that it does not affect other headers.
#pragma push_macro("continue")
#undef continue
#define WEFT_DETAIL_OBSERVE_CONTINUE _Pragma("pop_macro(\"continue\")") _Pragma("push_macro(\"continue\")")
#endif

#define WEFT_DETAIL_IF(...)                                                                                  \
    WEFT_DETAIL_OBSERVE_CONTINUE                                                                             \
    for (::weft::detail::IfGuard weft_guard{__VA_ARGS__}; weft_guard.is_open(); weft_guard.advance_branch()) \
        if (using weft_continue_observer [[maybe_unused]] = ::weft::detail::IfGuard;                         \
            weft_guard.is_then_branch())

#define WEFT_DETAIL_WHILE(...)                                                                               \
    for (::weft::detail::WhileGuard weft_guard;                                                              \
         weft_guard.is_open() && ::weft::detail::LoopGuard::test(__VA_ARGS__); weft_guard.close())
