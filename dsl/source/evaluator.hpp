#pragma once

#include "dsl/source/builtin_calls.hpp"
#include "dsl/source/options.hpp"

#include <utility>

namespace weft::source {

/// The maximum combined nesting depth of expressions, blocks, calls and references between constants.
inline constexpr int max_evaluation_depth = 500;

/// Interprets the syntax tree of Warp source and emits IR into the current builder. Functions are inlined.
/// Module-level constants are evaluated lazily, with Python's arithmetic.
class Evaluator {
public:
    explicit Evaluator(Library& library) : library_(library) {}

    /// Returns the value that `name` has at the end of `scope`, or nullopt if it is not defined there.
    std::optional<EvaluatedValue> find_in_scope(const Scope& scope, std::string_view name);

    using Parameters = std::vector<std::pair<std::string_view, TypeName>>;

    /// Returns the parameter names and annotated types of a kernel or function, in order.
    const Parameters& get_parameters(const Definition& function);
    /// Adds a parameter to the kernel being traced. A struct that contains arrays adds one per field.
    EvaluatedValue declare_parameter(const std::string& name, const TypeName& type);
    /// Flattens `type` as `declare_parameter` does, but calls `make_value` to obtain each value or array.
    EvaluatedValue make_parameter(const std::string& name, const TypeName& type,
                                  const std::function<EvaluatedValue(const ir::Symbol&)>& make_value);

    static std::vector<std::string> collect_names(const Scope& scope);

    /// Returns the options of the first definition that is passed, which apply to every function that it
    /// calls.
    const Options& get_options(const Definition& definition);

    void trace_kernel(const Definition& kernel, const EvaluatedValues& arguments);
    EvaluatedValue call_function(const Overloads& overloads, const Arguments& arguments);

    /// Runs `action`, and rethrows a `TraceError` that has no source position as a `SourceError` at
    /// `position`.
    template <class Action>
    static auto with_error_location(const Position& position, const Action& action) {
        try {
            return action();
        } catch (const SourceError&) {
            throw;
        } catch (const TraceError& error) {
            throw SourceError(position, error.reason());
        }
    }

private:
    /// Identifies a traced block. Weak pointers to the token expire when the block closes.
    using BlockToken = std::shared_ptr<const void>;

    struct Local {
        EvaluatedValue storage;
        std::weak_ptr<const void> block; ///< The block in which the name was last bound.
    };

    /// The state of one function being traced, or of one module-level statement being evaluated.
    struct Frame {
        const Scope* scope = nullptr;
        /// The file offset of the definition. As in Python, its header sees only earlier definitions.
        std::size_t offset = 0;
        bool on_host = true;
        const Definition* function = nullptr;
        std::map<std::string_view, Local> locals;
        std::size_t depth = 0; ///< The depth of the builder's block that owns the locals.
        bool returns_early = false;
        std::optional<EvaluatedValue> result;
        /// One entry per enclosing loop. An unrolled loop has a flag that records whether `break` was
        /// executed.
        std::vector<std::optional<dynamic::Variable>> loops;
        /// The mutations that host code applies, after this frame is evaluated, to the constants that it has
        /// read.
        std::vector<Mutation> later_mutations;
    };

    /// Assigns `value` to `member`, and restores the previous value on destruction.
    template <class T>
    class SaveAndRestore {
    public:
        SaveAndRestore(T& member, T value)
            : member_(member), saved_(std::exchange(member, std::move(value))) {}
        ~SaveAndRestore() { member_ = std::move(saved_); }
        SaveAndRestore(const SaveAndRestore&) = delete;
        SaveAndRestore& operator=(const SaveAndRestore&) = delete;

    private:
        T& member_;
        T saved_;
    };

    SaveAndRestore<BlockToken> open_block() { return {block_, std::make_shared<char>()}; }
    void count_step(const Position& position);

    // names.cpp
    EvaluatedValue look_up_name(const Node& name);
    std::optional<EvaluatedValue> find_in_scope(const Scope& scope, std::string_view name,
                                                std::size_t offset);
    std::optional<EvaluatedValue> find_in_star_imports(const Scope& scope, std::string_view name,
                                                       std::size_t offset);
    /// Throws `TraceError` if host code may change `definition` or its `value` before the current frame reads
    /// it.
    void require_unmodified(const Definition& definition, const EvaluatedValue& value);
    EvaluatedValue evaluate_definition(std::span<const Definition* const> definitions);
    EvaluatedValue evaluate_assignment(const Definition& definition);
    EvaluatedValue evaluate_import(const Definition& definition, std::string_view member);
    EvaluatedValue evaluate_class(const Definition& definition);
    EvaluatedValue get_attribute(const EvaluatedValue& object, std::string_view name);
    void require_warp_decorator(const Definition& definition);
    /// Evaluates `node` with the names that are visible at `definition`, as Python evaluates a definition's
    /// header.
    EvaluatedValue evaluate_at_definition(const Definition& definition, const Node& node);
    TypeName evaluate_annotation(const Definition& definition, const Node& node);

    // option_statements.cpp
    std::optional<EvaluatedValue> try_evaluate_at(const Definition& context, const Node& node);
    /// Returns the name of the module that the argument `node` selects, or an empty string if it is unknown.
    std::string evaluate_module_name(const Definition& context, const Node* node);
    /// Unless `is_known`, the options in the dictionary `node` are set to unknown values.
    void read_option_dictionary(const Definition& context, const Node& node, bool is_known, Options& options);
    Options read_config_options();
    Options read_module_options(const std::string& module_name);
    Options read_options(const Definition& definition);

    // constant_expressions.cpp
    /// Whether `node` is a non-local name, followed only by attributes and constant subscripts.
    bool is_global_path(const Node& node);
    /// Returns the unrounded value of `node`, or nullopt if it is not a constant expression.
    std::optional<Number> fold_constant(const Node& node);
    std::optional<Number> fold_call(const Node& call);
    EvaluatedValue resolve_for_conversion(const Node& node);

    // expressions.cpp
    /// Evaluates `node` without loading it: an lvalue results in a `Reference`.
    EvaluatedValue resolve(const Node& node);
    EvaluatedValue evaluate(const Node& node) { return load(resolve(node)); }
    EvaluatedValue dispatch_expression(const Node& node);
    EvaluatedValues resolve_each(std::span<const Node> nodes, bool is_converted = false);
    EvaluatedValue evaluate_subscript(const Node& node);
    EvaluatedValue evaluate_unary(const Node& node);
    std::optional<EvaluatedValue> call_operator(std::string_view name, const Arguments& arguments);
    EvaluatedValue evaluate_binary(std::string_view op, const EvaluatedValue& a, const EvaluatedValue& b,
                                   const Position& position);
    EvaluatedValue evaluate_comparison(const Node& chain, std::size_t operator_index,
                                       const EvaluatedValue& left);
    EvaluatedValue evaluate_logical(const Node& chain);
    EvaluatedValue evaluate_conditional(const EvaluatedValue& condition,
                                        const std::function<EvaluatedValue()>& if_true,
                                        const std::function<EvaluatedValue()>& if_false,
                                        const Position& position);

    // calls.cpp
    EvaluatedValue evaluate_call(const Node& node);
    EvaluatedValue call_external(const ExternalName& callee, const Arguments& arguments);
    EvaluatedValue get_thread_indices(std::size_t count);
    std::optional<EvaluatedValues> bind_arguments(const Definition& function, const Arguments& arguments,
                                                  bool match_generic);
    std::optional<EvaluatedValue> try_call_function(const Overloads& overloads, const Arguments& arguments);
    EvaluatedValue inline_function(const Definition& function, const EvaluatedValues& arguments);

    // gradients.cpp
    /// Attaches the `@wp.func_grad` of `function`, if there is one, to `result`.
    EvaluatedValue attach_custom_gradient(const Definition& function, const EvaluatedValues& arguments,
                                          const EvaluatedValue& result);
    const Definition* find_gradient(const Definition& function);
    std::vector<Value> trace_gradient(const Definition& gradient, const std::vector<Value>& inputs,
                                      const std::vector<Value>& adjoints);
    EvaluatedValue resolve_adjoint(const Node& index);

    // statements.cpp
    /// Returns whether every path through `statement` ends in `break`, `continue` or `return`.
    bool execute_statement(const Node& statement);
    bool dispatch_statement(const Node& statement);
    void execute_assign(const Node& statement);
    void execute_assert(const Node& statement);
    void assign_target(const Node& target, const EvaluatedValue& value);
    void bind_local(std::string_view name, const EvaluatedValue& value);
    void execute_augmented_assign(const Node& statement);
    bool execute_if(const Node& statement);
    bool execute_for(const Node& loop);
    bool unroll_loop(const Node& loop, const EvaluatedValues& iteration_values);
    void invalidate_modified_locals(const Node& loop, bool keeps_rounded);
    void trace_query_loop(const Node& loop, const EvaluatedValue& sequence);
    void trace_loop(const Node& loop, const std::function<void()>& begin_loop);
    void execute_jump(const Node& statement);
    void execute_return(const EvaluatedValue& value);

    Library& library_;
    Frame* frame_ = nullptr;
    std::optional<Options> options_;
    BlockToken block_ = std::make_shared<char>();
    std::map<const Definition*, EvaluatedValue> constant_cache_;
    std::vector<std::pair<const Definition*, std::string>> call_stack_;
    std::map<const Definition*, Parameters> parameter_cache_;
    /// The adjoint of each parameter, while a custom gradient is traced.
    std::map<std::string_view, EvaluatedValue> adjoints_;
    /// The scopes being searched through `import *`, for detecting import cycles.
    std::vector<const Scope*> star_import_stack_;
    int depth_ = 0;
    std::int64_t step_count_ = 0;
    std::size_t unroll_factor_ = 1; ///< The number of copies of the current statement that unrolling emits.
};

} // namespace weft::source
