#include "dsl/source/evaluator.hpp"
#include "dsl/source/externals.hpp"
#include "dsl/source/subscripts.hpp"
#include "dsl/source/type_names.hpp"

#include <weft/dsl/builder.hpp>

#include <format>
#include <set>

namespace weft {

using source::Definition;
using source::EvaluatedValue;
using source::Evaluator;
using source::TypeName;

namespace {

/// Runs `action` with an evaluator whose IR is discarded. Any evaluation may trace constants, so even a type
/// query needs a builder.
template <class Action>
auto evaluate_with_scratch_builder(source::Library& library, const Action& action) {
    const std::scoped_lock lock(library.mutex);
    ir::Function scratch_function;
    const ir::Builder builder(scratch_function, {});
    Evaluator evaluator(library);
    return action(evaluator);
}

std::vector<std::string> collect_definition_names(const source::Module& module, Definition::Kind kind) {
    std::vector<std::string> names;
    std::set<std::string_view> seen;
    for (const Definition& definition : module.scope().definitions) {
        if (definition.kind == kind && seen.insert(definition.name->text).second) {
            names.emplace_back(definition.name->text);
        }
    }
    return names;
}

[[noreturn]] void throw_definition_not_found(const source::Module& module, const char* kind_name,
                                             std::string_view name, Definition::Kind kind) {
    throw UserError(std::format("{} has no {} \"{}\"{}", module.name(), kind_name, name,
                                source::format_spelling_hint(name, collect_definition_names(module, kind))));
}

/// Returns the kernel `name`, which `module` either defines or imports by name.
const Definition& find_kernel(source::Library& library, const source::Module& module, std::string_view name,
                              int import_depth = 0) {
    const std::scoped_lock lock(library.mutex);
    const auto definitions = module.scope().find(name);
    if (!definitions.empty() && definitions.back()->kind == Definition::Kind::Unknown &&
        !definitions.back()->decorator.empty()) {
        source::throw_source_error_at(
            definitions.back()->name->position,
            "kernel {} is defined by Python code that is not executed; define it at module level", name);
    }
    if (const auto local_kernel = std::ranges::find(definitions.rbegin(), definitions.rend(),
                                                    Definition::Kind::Kernel, &Definition::kind);
        local_kernel != definitions.rend()) {
        return **local_kernel;
    }
    if (!definitions.empty() && !definitions.back()->member.empty() &&
        import_depth < source::max_nesting_depth) {
        if (const source::Module* imported_module = library.find_import(module, definitions.back()->module)) {
            return find_kernel(library, *imported_module, definitions.back()->member, import_depth + 1);
        }
    }
    throw_definition_not_found(module, "@wp.kernel", name, Definition::Kind::Kernel);
}

/// Marks only the arrays that the kernel writes as writable. Warp's annotations do not declare this, and
/// read-only arguments can be shared.
void infer_writable_arrays(ir::Builder& builder) {
    std::vector<ir::Symbol>& symbols = builder.function().symbols;
    for (std::size_t s = 0; s < symbols.size(); ++s) {
        symbols[s].writable = builder.has_written(static_cast<int>(s));
    }
}

source::Overloads find_function(source::Library& library, const source::Module& module,
                                std::string_view name) {
    const std::optional<EvaluatedValue> found = evaluate_with_scratch_builder(
        library, [&](Evaluator& evaluator) { return evaluator.find_in_scope(module.scope(), name); });
    if (!found || found->as<source::Overloads>() == nullptr) {
        throw_definition_not_found(module, "@wp.func", name, Definition::Kind::Function);
    }
    return *found->as<source::Overloads>();
}

/// Traces a call to `function` with new parameters of the scratch kernel. Returns those parameters, with
/// `writable` set on the arrays that it writes.
std::vector<ir::Symbol> trace_scratch_call(Evaluator& evaluator, const Definition& function) {
    Evaluator::with_error_location(function.name->position, [&] {
        source::Arguments arguments;
        for (const auto& [parameter, type] : evaluator.get_parameters(function)) {
            arguments.positional.push_back(evaluator.declare_parameter(std::string(parameter), type));
        }
        evaluator.call_function({&function}, arguments);
    });
    infer_writable_arrays(ir::Builder::current());
    const std::span<const ir::Symbol> parameters = ir::Builder::current().function().parameters();
    return {parameters.begin(), parameters.end()};
}

TypeName specialize_type(TypeName type, const Source::ArgumentType& argument_type) {
    if (type.is_generic()) {
        type = {argument_type.rank > 0 || type.kind == TypeName::Kind::Array ? TypeName::Kind::Array
                                                                             : TypeName::Kind::Value,
                type.type.value_or(argument_type.type),
                type.rank > 0 ? type.rank : std::max(argument_type.rank, 1)};
    }
    return type;
}

} // namespace

Source Source::from_file(const std::filesystem::path& path, FileObserver observer) {
    const auto library = std::make_shared<source::Library>(std::move(observer));
    return {library, library->add_file(path)};
}

Source Source::from_text(std::string_view text, std::string name) {
    const auto library = std::make_shared<source::Library>(nullptr);
    return {library, library->add_text(std::move(name), text)};
}

Source Source::with_deterministic_atomics() const {
    Source copy = *this;
    copy.has_deterministic_atomics_ = true;
    return copy;
}

std::vector<std::string> Source::kernel_names() const {
    return collect_definition_names(*module_, Definition::Kind::Kernel);
}

std::vector<std::string> Source::function_names() const {
    return collect_definition_names(*module_, Definition::Kind::Function);
}

bool Source::is_generic(std::string_view name) const {
    const Definition& kernel = find_kernel(*library_, *module_, name);
    return evaluate_with_scratch_builder(*library_, [&](Evaluator& evaluator) {
        return std::ranges::any_of(evaluator.get_parameters(kernel),
                                   [](const auto& parameter) { return parameter.second.is_generic(); });
    });
}

AnyKernel Source::kernel(std::string_view name) const {
    return kernel(name, {});
}

AnyKernel Source::kernel(std::string_view name, std::span<const ArgumentType> arguments) const {
    const Definition& definition = find_kernel(*library_, *module_, name);
    const std::scoped_lock lock(library_->mutex);
    std::optional<source::Position> disabled_backward;
    const auto body = [&] {
        ir::Builder::current().function().has_deterministic_atomics = has_deterministic_atomics_;
        Evaluator evaluator(*library_);
        disabled_backward = evaluator.get_options(definition).find_disabled_backward();
        source::EvaluatedValues parameters;
        for (const auto& [parameter, type] : evaluator.get_parameters(definition)) {
            if (type.is_generic() && parameters.size() >= arguments.size()) {
                source::throw_source_error(
                    "parameter {} has the generic type {}, so kernel \"{}\" requires argument types",
                    parameter, describe(type), name);
            }
            parameters.push_back(evaluator.declare_parameter(
                std::string(parameter),
                type.is_generic() ? specialize_type(type, arguments[parameters.size()]) : type));
        }
        evaluator.trace_kernel(definition, parameters);
        infer_writable_arrays(ir::Builder::current());
    };
    AnyKernel traced(definition.name->text, [&] {
        Evaluator::with_error_location(definition.name->position, body);
    }, definition.name->position.location());
    const ir::Function& function = *traced.ir();
    return disabled_backward ? AnyKernel(source::forbid_gradients(function, *disabled_backward)) : traced;
}

AnyFunction Source::function(std::string_view name) const {
    const source::Overloads overloads = find_function(*library_, *module_, name);
    if (overloads.size() > 1) {
        source::throw_source_error_at(overloads.front()->name->position,
                                      "function {} is ambiguous: it has {} overloads", name,
                                      overloads.size());
    }
    AnyFunction result{std::string(name), evaluate_with_scratch_builder(*library_, [&](Evaluator& evaluator) {
        return trace_scratch_call(evaluator, *overloads.front());
    })};
    result.call = [library = library_, overloads](const std::vector<AnyFunction::Operand>& operands) {
        const std::scoped_lock lock(library->mutex);
        Evaluator evaluator(*library);
        auto next = operands.begin();
        const auto take_operand = [&](const ir::Symbol& /*parameter*/) {
            const auto* array = std::get_if<dynamic::ArrayRef>(&*next++);
            return array != nullptr ? source::make_array_view(*array)
                                    : EvaluatedValue(std::get<dynamic::Value>(next[-1]));
        };
        source::Arguments arguments;
        for (const auto& [parameter, type] : evaluator.get_parameters(*overloads.front())) {
            arguments.positional.push_back(
                evaluator.make_parameter(std::string(parameter), type, take_operand));
        }
        return Evaluator::with_error_location(overloads.front()->name->position, [&] {
            return source::to_value(evaluator.call_function(overloads, arguments));
        });
    };
    return result;
}

void Source::check_function(std::string_view name) const {
    for (const Definition* function : find_function(*library_, *module_, name)) {
        evaluate_with_scratch_builder(*library_, [&](Evaluator& evaluator) {
            const auto needs_argument_types = [](const auto& parameter) {
                return parameter.second.is_generic() || parameter.second.kind == TypeName::Kind::Reference;
            };
            if (std::ranges::none_of(evaluator.get_parameters(*function), needs_argument_types)) {
                trace_scratch_call(evaluator, *function);
            }
        });
    }
}

Type Source::type(std::string_view name) const {
    return evaluate_with_scratch_builder(*library_, [&](Evaluator& evaluator) {
        std::optional<EvaluatedValue> found = source::find_predefined(name);
        if (!found || found->as<TypeName>() == nullptr) {
            found = evaluator.find_in_scope(module_->scope(), name);
        }
        if (!found) {
            std::vector<std::string> candidates = Evaluator::collect_names(module_->scope());
            std::ranges::transform(source::get_warp_types(), std::back_inserter(candidates),
                                   [](const auto& entry) { return entry.first; });
            throw UserError(std::format("neither Warp nor {} has a type \"{}\"{}", module_->name(), name,
                                        source::format_spelling_hint(name, candidates)));
        }
        return source::to_value_type(*found);
    });
}

std::vector<std::string> Source::builtin_names() {
    return source::collect_builtin_names();
}

} // namespace weft
