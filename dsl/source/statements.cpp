#include "dsl/source/evaluator.hpp"
#include "dsl/source/signatures.hpp"
#include "dsl/source/subscripts.hpp"
#include "dsl/source/syntax/token_search.hpp"

#include <weft/dsl/builder.hpp>

namespace weft::source {
namespace {

using Kind = Node::Kind;

/// Warp unrolls loops of at most 16 iterations. `max_unroll_factor` limits the product over nested loops, to
/// bound compile time.
constexpr std::size_t max_unrolled_iterations = 16;
constexpr std::size_t max_unroll_factor = 256;
/// A loop whose body contains `wp.static` must be unrolled, so it has a higher limit.
constexpr std::size_t max_static_iterations = 4096;

bool is_call_to(const Node& node, std::string_view name) {
    return node.kind == Kind::Call && node.text() == name;
}

/// Whether `statement` contains a `break` or `continue` outside any nested loop.
bool has_jump(const Node& statement) {
    return statement.kind == Kind::Break || statement.kind == Kind::Continue ||
           ((statement.kind == Kind::Block || statement.kind == Kind::If) &&
            std::ranges::any_of(statement.children, has_jump));
}

/// Calls `visit` on each name that `node` may modify: assignment targets, and arguments that may be passed by
/// reference to a call for which `is_pure_call` is false.
template <class Predicate, class Visit>
void for_each_modified_name(const Node& node, bool is_target, const Predicate& is_pure_call,
                            const Visit& visit) {
    if (node.kind == Kind::Name && is_target) {
        visit(node.text());
    }
    const bool modifies_arguments = node.kind == Kind::Call && !is_pure_call(node);
    for (std::size_t k = 0; k < node.children.size(); ++k) {
        bool is_modified = false;
        switch (node.kind) {
            case Kind::Assign: is_modified = k + 1 < node.children.size(); break;
            case Kind::AnnotatedAssign:
            case Kind::AugmentedAssign:
            case Kind::For: is_modified = k == 0; break;
            case Kind::Call: is_modified = modifies_arguments; break;
            case Kind::Subscript: is_modified = is_target && k == 0; break;
            case Kind::Attribute:
            case Kind::Keyword:
            case Kind::Tuple: is_modified = is_target; break;
            default: break;
        }
        for_each_modified_name(node[k], is_modified, is_pure_call, visit);
    }
}

/// Returns the values of a range with constant `bounds`, or nullopt if a bound is not constant or there are
/// more than `max_iteration_count` values.
std::optional<EvaluatedValues> expand_constant_range(const EvaluatedValues& bounds,
                                                     std::size_t max_iteration_count) {
    if (!std::ranges::all_of(bounds,
                             [](const EvaluatedValue& bound) { return bound.as<Number>() != nullptr; })) {
        return {};
    }
    const std::int64_t stop = to_constant_int(bounds[1]);
    const std::int64_t step = to_constant_int(bounds[2]);
    EvaluatedValues iteration_values;
    for (std::int64_t k = to_constant_int(bounds[0]); step > 0 ? k < stop : k > stop; k += step) {
        if (iteration_values.size() == max_iteration_count) {
            return {};
        }
        iteration_values.emplace_back(Number::from_integer(k));
    }
    return iteration_values;
}

/// Returns the atomic opcode for `target op= ...`, if Warp makes that update of an array element atomic.
std::optional<ir::Op> find_atomic_op(std::string_view op, const Reference& target) {
    static const std::map<std::string_view, ir::Op> atomics{{"+", ir::Op::AtomicAdd},
                                                            {"-", ir::Op::AtomicAdd},
                                                            {"&", ir::Op::AtomicAnd},
                                                            {"|", ir::Op::AtomicOr},
                                                            {"^", ir::Op::AtomicXor}};
    const bool is_atomic = atomics.contains(op) && std::holds_alternative<dynamic::ElementRef>(target.root) &&
                           target.type.kind != TypeKind::Struct &&
                           ir::supports_atomic(atomics.at(op), target.type.scalar);
    return is_atomic ? std::optional(atomics.at(op)) : std::nullopt;
}

void require_storable(const EvaluatedValue& storage, const EvaluatedValue& value, std::string_view name) {
    if (can_store(storage, value)) {
        return;
    }
    if (storage.type() && value.type()) {
        throw_source_error("{} has type {}, so it cannot be assigned {}", name, describe(storage),
                           describe(value));
    }
    throw_source_error("{} is {}, and cannot be rebound to {} at run time", name, describe(storage),
                       describe(value));
}

} // namespace

bool Evaluator::execute_statement(const Node& statement) {
    const RecursionGuard recursion_guard(depth_, max_evaluation_depth, statement.position());
    count_step(statement.position());
    return with_error_location(statement.position(), [&] { return dispatch_statement(statement); });
}

bool Evaluator::dispatch_statement(const Node& statement) {
    switch (statement.kind) {
        case Kind::Block:
            return std::ranges::any_of(statement.children,
                                       [&](const Node& child) { return execute_statement(child); });
        case Kind::ExpressionStatement: evaluate(statement[0]); return false;
        case Kind::Assign: execute_assign(statement); return false;
        case Kind::Assert: execute_assert(statement); return false;
        case Kind::AnnotatedAssign: {
            const Type type = to_value_type(evaluate(statement[1]));
            const EvaluatedValue value =
                statement[2].is_present() ? evaluate(statement[2]) : Value::zero(type);
            require_storable(Value::zero(type), value, statement[0].text());
            assign_target(statement[0], value);
            return false;
        }
        case Kind::AugmentedAssign: execute_augmented_assign(statement); return false;
        case Kind::If: return execute_if(statement);
        case Kind::For: return execute_for(statement);
        case Kind::While:
            trace_loop(statement, [&] {
                dynamic::begin_loop(statement.position().location());
                dynamic::continue_while(to_value(to_boolean(evaluate(statement[0]))));
            });
            return false;
        case Kind::Break:
        case Kind::Continue: execute_jump(statement); return true;
        case Kind::Return: execute_return(evaluate(statement[0])); return true;
        default: throw_source_error("nested functions are not supported in Warp source");
    }
}

void Evaluator::execute_assign(const Node& statement) {
    const Node& source = statement.children.back();
    const bool unpacks_thread_indices = statement[0].kind == Kind::Tuple && is_call_to(source, "tid") &&
                                        source.children.size() == 1 &&
                                        describe(evaluate(source[0])) == "warp.tid";
    const EvaluatedValue value =
        unpacks_thread_indices ? get_thread_indices(statement[0].children.size()) : evaluate(source);
    // An int32 variable wraps, so it keeps an exact value only if the two are equal.
    std::optional<Number> exact = value.type() == Type(Scalar::F32) || value.as<Number>() != nullptr
                                      ? fold_constant(source)
                                      : std::nullopt;
    if (exact && !exact->is_real() &&
        (value.as<Number>() == nullptr || value.as<Number>()->to_real() != exact->to_real())) {
        exact.reset();
    }
    for (const Node& target : std::span(statement.children).first(statement.children.size() - 1)) {
        assign_target(target, value);
        const auto* variable = exact && target.kind == Kind::Name
                                   ? frame_->locals.at(target.text()).storage.as<Reference>()
                                   : nullptr;
        if (variable != nullptr && variable->known_constant) {
            *variable->known_constant = {variable->known_constant->number, block_, exact};
        }
    }
}

void Evaluator::execute_assert(const Node& statement) {
    const Tokens tokens = split_at({statement.token, find_line_end(statement.token)}, ";")[0];
    if (get_options(call_stack_.empty() ? *frame_->function : *call_stack_.front().first)
            .checks_assertions()) {
        const Node condition = parse_complete_expression(tokens.subspan(1));
        const std::string_view text(tokens.front().text.begin(), tokens.back().text.end());
        return dynamic::require(to_value(to_boolean(evaluate(condition))), std::format("failed \"{}\"", text),
                                statement.position().location());
    }
    // Warp's release mode omits only the check, so the side effects of the condition still occur.
    const bool has_side_effects = statement.contains([&](const Node& node) {
        const auto definitions = frame_->scope->find(node.text());
        return node.kind == Kind::Call &&
               (node.text().starts_with("atomic_") || node.text().starts_with("rand") ||
                node.text().starts_with("sample_") || node.text().ends_with("_next") ||
                (!definitions.empty() && definitions.back()->kind != Definition::Kind::HostFunction));
    });
    if (has_side_effects) {
        evaluate(statement[0]);
    }
}

void Evaluator::assign_target(const Node& target, const EvaluatedValue& value) {
    with_error_location(target.position(), [&] {
        if (target.kind == Kind::Name) {
            return bind_local(target.text(), value);
        }
        if (target.kind == Kind::Tuple) {
            const EvaluatedValues elements = unpack_elements(value);
            if (elements.size() != target.children.size()) {
                throw_source_error("cannot unpack {} values into {} targets", elements.size(),
                                   target.children.size());
            }
            for (std::size_t k = 0; k < elements.size(); ++k) {
                assign_target(target[k], elements[k]);
            }
            return;
        }
        const EvaluatedValue storage = resolve(target);
        const auto* reference = storage.as<Reference>();
        if (reference == nullptr) {
            throw_source_error("cannot assign to {}{}", storage.type() ? "an rvalue of type " : "",
                               describe(storage));
        }
        // A scalar is broadcast to a slice or a row.
        const bool is_broadcast = value.type() == Type(reference->type.scalar) && reference->is_selection;
        const EvaluatedValue stored = is_broadcast ? construct_value(reference->type, {{value}}) : value;
        require_storable(storage, stored, "the assignment target");
        store(storage, stored, block_);
    });
}

/// As in Python, a local has function scope, regardless of the block that first assigns it.
void Evaluator::bind_local(std::string_view name, const EvaluatedValue& value) {
    const auto found = frame_->locals.find(name);
    const bool rebinds = found != frame_->locals.end() && !can_store(found->second.storage, value) &&
                         (name == "_" || (!value.type() && !found->second.storage.type() &&
                                          found->second.block.lock() == block_));
    if (found == frame_->locals.end() || rebinds) {
        frame_->locals[name] = {make_storage(value, frame_->depth), block_};
    }
    const EvaluatedValue& storage = frame_->locals.at(name).storage;
    require_storable(storage, value, name);
    store(storage, value, block_);
}

void Evaluator::execute_augmented_assign(const Node& statement) {
    const std::string_view op = statement.text().substr(0, statement.text().size() - 1);
    // As in Python, the target's subscripts are evaluated before the operand.
    const EvaluatedValue storage = resolve(statement[0]);
    const EvaluatedValue operand = evaluate(statement[1]);
    const auto* reference = storage.as<Reference>();
    if (const std::optional<ir::Op> atomic = reference != nullptr && operand.type() == reference->type
                                                 ? find_atomic_op(op, *reference)
                                                 : std::nullopt) {
        reference->apply_atomic(*atomic, {op == "-" ? -to_value(operand) : to_value(operand)});
        return;
    }
    if (reference == nullptr) {
        throw_source_error_at(statement[0].position(), "{} is not a local variable, so it cannot be modified",
                              statement[0].text());
    }
    const EvaluatedValue result = evaluate_binary(op, load(storage), operand, statement.position());
    require_storable(storage, result, statement[0].text());
    store(storage, result, block_);
}

bool Evaluator::execute_if(const Node& statement) {
    const EvaluatedValue truth =
        with_error_location(statement[0].position(), [&] { return to_boolean(evaluate(statement[0])); });
    if (const auto* constant = truth.as<Number>()) {
        return execute_statement(statement[constant->to_bool() ? 1 : 2]);
    }
    const auto trace_branch = [&](const Node& body) {
        const SaveAndRestore block = open_block();
        return execute_statement(body);
    };
    dynamic::begin_if(to_value(truth), statement.position().location());
    const bool then_jumps = trace_branch(statement[1]);
    dynamic::begin_else();
    const bool else_jumps = trace_branch(statement[2]);
    dynamic::end_if();
    return then_jumps && else_jumps;
}

bool Evaluator::execute_for(const Node& loop) {
    const EvaluatedValue sequence = evaluate(loop[1]);
    if (const Aggregate* tuple = sequence.as(Aggregate::Kind::Tuple)) {
        return unroll_loop(loop, tuple->elements);
    }
    if (sequence.as(Aggregate::Kind::Range) == nullptr) {
        trace_query_loop(loop, sequence);
        return false;
    }
    const EvaluatedValues& bounds = sequence.as<Aggregate>()->elements;
    if (bounds[2].as<Number>() != nullptr && to_constant_int(bounds[2]) == 0) {
        throw_source_error_at(loop[1].position(), "range step must not be 0");
    }
    const bool is_static = loop[2].contains([](const Node& node) { return is_call_to(node, "static"); });
    const std::size_t max_iteration_count =
        is_static           ? max_static_iterations
        : has_jump(loop[2]) ? 0
                            : std::min(max_unrolled_iterations, max_unroll_factor / unroll_factor_);
    if (const std::optional<EvaluatedValues> iteration_values =
            expand_constant_range(bounds, max_iteration_count);
        iteration_values && !iteration_values->empty()) {
        return unroll_loop(loop, *iteration_values);
    }
    if (is_static && !expand_constant_range(bounds, max_iteration_count) &&
        std::ranges::all_of(bounds,
                            [](const EvaluatedValue& bound) { return bound.as<Number>() != nullptr; })) {
        throw_source_error_at(
            loop[1].position(),
            "wp.static requires unrolling this loop, but it exceeds the maximum of {} iterations",
            max_static_iterations);
    }
    const Value start = to_value(bounds[0]);
    const Value stop = to_value(bounds[1]);
    const Location location = loop.position().location();
    trace_loop(loop, [&] {
        assign_target(loop[0], bounds[2].as<Number>() != nullptr
                                   ? dynamic::begin_range(start, stop, to_constant_int(bounds[2]), location)
                                   : dynamic::begin_range(start, stop, to_value(bounds[2]), location));
    });
    return false;
}

void Evaluator::trace_query_loop(const Node& loop, const EvaluatedValue& sequence) {
    const auto query_type = std::ranges::find_if(get_query_types(), [&](const auto& entry) {
        return sequence.type() == entry.second.type && !entry.second.next_function.empty();
    });
    if (query_type == get_query_types().end()) {
        throw_source_error_at(loop[1].position(), "a for loop requires a range, a tuple or a query, got {}",
                              describe(sequence));
    }
    // As in Warp, iterating over a query variable advances that variable.
    const EvaluatedValue query = loop[1].kind == Kind::Name ? resolve(loop[1])
                                                            : Reference(dynamic::Variable(to_value(sequence)),
                                                                        query_type->second.type);
    const Location location = loop.position().location();
    trace_loop(loop, [&] {
        dynamic::begin_loop(location);
        const EvaluatedValue index = Reference(dynamic::Variable(Value::zero(Scalar::I32)), Scalar::I32);
        dynamic::continue_while(
            to_value(*call_overload(query_type->second.next_function, {{query, index}, {}, location})));
        assign_target(loop[0], load(index));
    });
}

/// If the body contains `break` or `continue`, the unrolled loop and each of its iterations are wrapped in
/// single-iteration IR loops, so that the jumps have targets.
bool Evaluator::unroll_loop(const Node& loop, const EvaluatedValues& iteration_values) {
    // An accumulator is not a constant expression, whether or not its loop is unrolled.
    invalidate_modified_locals(loop, true);
    const SaveAndRestore unroll_guard(
        unroll_factor_,
        std::min(unroll_factor_ * std::max<std::size_t>(iteration_values.size(), 1), max_unroll_factor));
    if (!has_jump(loop[2])) {
        return std::ranges::any_of(iteration_values, [&](const EvaluatedValue& iteration_value) {
            return assign_target(loop[0], iteration_value), execute_statement(loop[2]);
        });
    }
    ir::Builder& builder = ir::Builder::current();
    const dynamic::Variable break_flag(Value::zero(Scalar::Bool));
    frame_->loops.emplace_back(break_flag);
    builder.begin_loop(loop.position().location());
    for (const EvaluatedValue& iteration_value : iteration_values) {
        const SaveAndRestore block = open_block();
        builder.begin_loop({});
        assign_target(loop[0], iteration_value);
        execute_statement(loop[2]);
        builder.break_loop({});
        builder.end_loop();
        dynamic::continue_while(~break_flag.get());
    }
    builder.break_loop({});
    builder.end_loop();
    frame_->loops.pop_back();
    return false;
}

void Evaluator::invalidate_modified_locals(const Node& loop, bool keeps_rounded) {
    const auto is_pure_call = [&](const Node& call) {
        const bool has_global_callee =
            call[0].kind == Kind::Name || (call[0].kind == Kind::Attribute && call[0][0].kind == Kind::Name);
        const std::optional<EvaluatedValue> callee = has_global_callee && is_global_path(call[0])
                                                         ? try_evaluate_at(*frame_->function, call[0])
                                                         : std::nullopt;
        return is_call_to(call, "range") || is_call_to(call, "static") ||
               (callee && callee->as<TypeName>() != nullptr);
    };
    for_each_modified_name(loop, false, is_pure_call, [&](std::string_view name) {
        if (const auto local = frame_->locals.find(name); local != frame_->locals.end()) {
            invalidate_known_constants(local->second.storage, keeps_rounded);
        }
    });
}

void Evaluator::trace_loop(const Node& loop, const std::function<void()>& begin_loop) {
    invalidate_modified_locals(loop, false);
    const SaveAndRestore block = open_block();
    begin_loop();
    frame_->loops.emplace_back();
    execute_statement(loop.children.back());
    frame_->loops.pop_back();
    dynamic::end_loop();
}

void Evaluator::execute_jump(const Node& statement) {
    if (frame_->loops.empty()) {
        throw_source_error("{} is outside any loop", statement.text());
    }
    ir::Builder& builder = ir::Builder::current();
    const std::optional<dynamic::Variable>& break_flag = frame_->loops.back();
    if (break_flag) {
        break_flag->set(Value(Constant(statement.kind == Kind::Break)));
    }
    break_flag || statement.kind == Kind::Break ? builder.break_loop({}) : builder.continue_loop({});
}

void Evaluator::execute_return(const EvaluatedValue& value) {
    if (frame_->function->kind == Definition::Kind::Kernel) {
        if (!value.is_none()) {
            throw_source_error("a kernel cannot return a value; write it to an array");
        }
        return ir::Builder::current().emit_return();
    }
    if (!frame_->returns_early) {
        frame_->result = value;
        return;
    }
    frame_->result = frame_->result ? *frame_->result : make_storage(value, frame_->depth - 1);
    if (!can_store(*frame_->result, value)) {
        throw_source_error("return type {} differs from the earlier return type {}", describe(value),
                           describe(*frame_->result));
    }
    store(*frame_->result, value, block_);
    ir::Builder::current().emit_return();
}

} // namespace weft::source
