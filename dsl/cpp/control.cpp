#include <weft/dsl/builder.hpp>
#include <weft/dsl/control.hpp>

#include <exception>
#include <format>
#include <utility>

namespace weft::detail {

using ir::Builder;

namespace {

thread_local const CallScope* innermost_call = nullptr;
thread_local IfGuard* innermost_if = nullptr;

} // namespace

BlockGuard::BlockGuard(const char* construct, Location location)
    : construct_(construct), location_(location), uncaught_exception_count_(std::uncaught_exceptions()) {}

BlockGuard::~BlockGuard() { // NOLINT(bugprone-exception-escape): an unfinished guard has a builder
    if (!finished_ && std::uncaught_exceptions() == uncaught_exception_count_) {
        Builder::current().defer_error(
            {location_,
             std::format("a native break or return leaves this {} while the kernel is traced; write "
                         "WEFT_BREAK or WEFT_RETURN",
                         construct_)});
    }
}

IfGuard::IfGuard(const Bool& condition, Location location)
    : BlockGuard("WEFT_IF", location), enclosing_(innermost_if) {
    dynamic::begin_if(condition.value(), location);
    event_count_ = Builder::current().event_count();
    innermost_if = this;
}

IfGuard::~IfGuard() {
    innermost_if = enclosing_;
}

int IfGuard::record_continue(std::source_location statement) {
    if (innermost_if != nullptr) {
        std::optional<NativeContinue>& last = innermost_if->last_continue_;
        const bool is_repeated = last && last->statement.line() == statement.line() &&
                                 last->statement.column() == statement.column();
        last = NativeContinue{statement, Builder::current().event_count(), is_repeated};
    }
    return 0;
}

void IfGuard::advance_branch() {
    const std::size_t event_count = Builder::current().event_count();
    if (is_then_branch_ && event_count == event_count_) {
        throw TraceError(
            location(), "this WEFT_IF traced nothing; if it contains a native continue, write WEFT_CONTINUE");
    }
    if (const auto last = std::exchange(last_continue_, std::nullopt);
        last && last->event_count == event_count && !last->is_repeated) {
        throw TraceError({last->statement.file_name(), static_cast<int>(last->statement.line())},
                         "a native continue ends this branch of WEFT_IF while the kernel is traced; write "
                         "WEFT_CONTINUE for a traced loop, or put the rest of a host loop's body in an else");
    }
    if (!is_then_branch_) {
        dynamic::end_if();
        return finish();
    }
    dynamic::begin_else();
    is_then_branch_ = false;
}

void LoopGuard::close() {
    dynamic::end_loop();
    finish();
}

CallScope::CallScope(const dynamic::Variable* result, Location location)
    : result_(result), caller_(innermost_call) {
    Builder::current(location).begin_function(location);
    innermost_call = this;
}

CallScope::~CallScope() {
    innermost_call = caller_;
}

void CallScope::finish() {
    Builder::current().end_function();
}

void CallScope::emit_return(const dynamic::Value* value, Location location) {
    Builder& builder = Builder::current(location);
    const dynamic::Variable* result = innermost_call != nullptr ? innermost_call->result_ : nullptr;
    if (result == nullptr && value != nullptr) {
        throw TraceError(location,
                         "WEFT_RETURN has a value, but is not in a weft::Function that returns one");
    }
    if (result != nullptr) {
        if (value == nullptr || (!value->is_literal() && value->type() != result->type())) {
            throw TraceError(location,
                             std::format("the function returns {}, but the WEFT_RETURN value has type {}",
                                         to_string(result->type()),
                                         value != nullptr ? to_string(value->type()) : "void"));
        }
        result->set(*value);
    }
    builder.emit_return();
}

void trace_break(Location location) {
    Builder::current(location).break_loop(location);
}

void trace_continue(Location location) {
    Builder::current(location).continue_loop(location);
}

} // namespace weft::detail
