// Name resolution: locals, module-level definitions and imports.

#include "dsl/source/evaluator.hpp"
#include "dsl/source/externals.hpp"
#include "dsl/source/subscripts.hpp"

#include <algorithm>
#include <format>
#include <ranges>

namespace weft::source {
namespace {

using Kind = Definition::Kind;

/// A traced value is valid only in the block that created it, so only compile-time values can be cached.
bool is_cacheable(const EvaluatedValue& value) {
    return value.as<Aggregate>() != nullptr
               ? std::ranges::all_of(value.as<Aggregate>()->elements, is_cacheable)
               : value.as<Value>() == nullptr && value.as<Reference>() == nullptr;
}

[[noreturn]] void throw_assigned_by_host(std::string_view name, const Position& position,
                                         const SourceText* definition_text) {
    throw_source_error("{} is assigned on line {}{} by Python code that is not executed; assign it a "
                       "constant at module level, "
                       "and do not modify it",
                       name, position.line,
                       position.text == definition_text ? "" : " of " + position.text->name);
}

/// Whether `from library import *` defines the constant `name`.
bool is_star_exported(std::string_view library, std::string_view name) {
    return (library == "math" && name == "tau") ||
           ((library == "math" || library == "numpy") &&
            (name == "pi" || name == "e" || name == "inf" || name == "nan"));
}

/// Returns the element of `value` that the assignment `target = value` binds to `name`.
std::optional<EvaluatedValue> find_unpacked_value(const Node& target, const EvaluatedValue& value,
                                                  const Token* name) {
    if (target.kind != Node::Kind::Tuple) {
        return target.token == name ? std::optional(value) : std::nullopt;
    }
    const Aggregate* tuple = value.as(Aggregate::Kind::Tuple);
    if (tuple == nullptr || tuple->elements.size() != target.children.size()) {
        throw_source_error_at(target.position(), "cannot unpack {} into {} names", describe(value),
                              target.children.size());
    }
    for (std::size_t k = 0; k < tuple->elements.size(); ++k) {
        if (std::optional<EvaluatedValue> found = find_unpacked_value(target[k], tuple->elements[k], name)) {
            return found;
        }
    }
    return {};
}

} // namespace

EvaluatedValue Evaluator::look_up_name(const Node& name) {
    if (const auto local = frame_->locals.find(name.text()); local != frame_->locals.end()) {
        return local->second.storage;
    }
    for (const Scope* scope = frame_->scope; scope != nullptr; scope = scope->parent) {
        if (std::optional<EvaluatedValue> found =
                find_in_scope(*scope, name.text(), frame_->on_host ? frame_->offset : end_of_file)) {
            return std::move(*found);
        }
    }
    if (std::optional<EvaluatedValue> found = find_predefined(name.text())) {
        return std::move(*found);
    }
    if (name.text() == "wp") {
        throw_source_error(R"(wp is not defined; start the file with "import warp as wp")");
    }
    std::vector<std::string> candidates = collect_names(*frame_->scope);
    std::ranges::transform(frame_->locals, std::back_inserter(candidates),
                           [](const auto& local) { return std::string(local.first); });
    std::erase(candidates, name.text());
    throw_source_error("{} is not defined{}", name.text(),
                       frame_->scope->find(name.text()).empty()
                           ? format_spelling_hint(name.text(), candidates)
                           : " until later in the file");
}

std::vector<std::string> Evaluator::collect_names(const Scope& scope) {
    std::vector<std::string> names;
    std::ranges::transform(scope.by_name, std::back_inserter(names),
                           [](const auto& entry) { return std::string(entry.first); });
    return names;
}

std::optional<EvaluatedValue> Evaluator::find_in_scope(const Scope& scope, std::string_view name) {
    return find_in_scope(scope, name, end_of_file);
}

std::optional<EvaluatedValue> Evaluator::find_in_star_imports(const Scope& scope, std::string_view name,
                                                              std::size_t offset) {
    const std::span<const Definition* const> definitions = scope.find(name, offset);
    const std::span<const Definition* const> star_imports = scope.find("*", offset);
    if (name.starts_with('_') && !definitions.empty()) {
        return {};
    }
    for (auto star_import = star_imports.rbegin();
         star_import != star_imports.rend() &&
         (definitions.empty() || definitions.back()->offset() < (*star_import)->offset());
         ++star_import) {
        const EvaluatedValue module = evaluate_import(**star_import, {});
        std::optional<EvaluatedValue> found;
        if (const auto* const* imported_scope = module.as<const Scope*>();
            imported_scope != nullptr && !std::ranges::contains(star_import_stack_, *imported_scope)) {
            std::vector<const Scope*> path = star_import_stack_;
            path.push_back(*imported_scope);
            const SaveAndRestore import_guard(star_import_stack_, std::move(path));
            const RecursionGuard recursion_guard(depth_, max_evaluation_depth,
                                                 (*star_import)->name->position);
            count_step((*star_import)->name->position);
            found = find_in_scope(**imported_scope, name);
        } else if (is_star_exported((*star_import)->module, name)) {
            found = *find_named_constant(name);
        }
        if (found && (*star_import)->kind == Kind::Unknown &&
            (!definitions.empty() || star_import + 1 != star_imports.rend())) {
            throw_assigned_by_host(name, (*star_import)->name->position, (*star_import)->name->position.text);
        }
        if (found) {
            return found;
        }
    }
    return {};
}

std::optional<EvaluatedValue> Evaluator::find_in_scope(const Scope& scope, std::string_view name,
                                                       std::size_t offset) {
    std::optional<EvaluatedValue> value = find_in_star_imports(scope, name, offset);
    const std::span<const Definition* const> definitions = scope.find(name, offset);
    if (value || definitions.empty()) {
        return value;
    }
    const Definition& definition = *definitions.back();
    if (const auto cached = constant_cache_.find(&definition); cached != constant_cache_.end()) {
        value = cached->second;
    } else {
        const RecursionGuard recursion_guard(depth_, max_evaluation_depth, definition.name->position);
        value = evaluate_definition(definitions);
        // An imported list is looked up on each use, because it may be modified through its original name.
        if (is_cacheable(*value) && (definition.kind != Kind::Import || value->as<Aggregate>() == nullptr)) {
            constant_cache_[&definition] = *value;
        }
    }
    require_unmodified(definition, *value);
    return value;
}

void Evaluator::require_unmodified(const Definition& definition, const EvaluatedValue& value) {
    for (const Mutation& mutation : library_.get_mutations().find(definition, value)) {
        if (frame_ == nullptr || !frame_->on_host || !mutation.is_ordered ||
            mutation.position.offset < frame_->offset ||
            mutation.position.text != frame_->scope->module->tokens()[0].position.text) {
            throw_assigned_by_host(definition.name->text, mutation.position, definition.name->position.text);
        }
        if (contains_mutable(value, mutation)) {
            frame_->later_mutations.push_back(mutation);
        }
    }
}

EvaluatedValue Evaluator::evaluate_definition(std::span<const Definition* const> definitions) {
    const Definition& last_definition = *definitions.back();
    const std::string_view name = last_definition.name->text;
    const int line = last_definition.name->position.line;
    switch (last_definition.kind) {
        case Kind::Assignment: return evaluate_assignment(last_definition);
        case Kind::Import: return evaluate_import(last_definition, last_definition.member);
        case Kind::Struct:
        case Kind::Class: return evaluate_class(last_definition);
        case Kind::Function: {
            Overloads overloads;
            std::ranges::copy_if(std::views::reverse(definitions), std::back_inserter(overloads),
                                 [](const Definition* earlier) { return earlier->kind == Kind::Function; });
            return overloads;
        }
        case Kind::Kernel:
            throw_source_error("{} is a kernel, which only the host can launch; make it a @wp.func", name);
        case Kind::Gradient: throw_source_error("{} is a @wp.func_grad, which cannot be called", name);
        case Kind::HostFunction:
            throw_source_error("{} is a Python function, and Python code is not executed; decorate it with "
                               "@wp.func on line {}",
                               name, line);
        default:
            throw_assigned_by_host(name, last_definition.name->position, last_definition.name->position.text);
    }
}

EvaluatedValue Evaluator::evaluate_at_definition(const Definition& definition, const Node& node) {
    Frame frame{definition.scope, definition.offset()};
    const SaveAndRestore frame_guard(frame_, &frame);
    EvaluatedValue value = evaluate(node);
    // A value that is assigned to a name may be an alias of a constant that is modified later.
    for (const Mutation& mutation : frame.later_mutations) {
        if (definition.kind == Kind::Assignment && contains_mutable(value, mutation)) {
            throw_assigned_by_host(definition.name->text, mutation.position, definition.name->position.text);
        }
    }
    return value;
}

EvaluatedValue Evaluator::evaluate_assignment(const Definition& definition) {
    const Node* statement = &definition.scope->module->get_syntax_tree(definition);
    statement = statement->kind == Node::Kind::Block ? statement->children.data() : statement;
    if (statement == nullptr || statement->children.size() < 2 || !statement->children.back().is_present()) {
        throw_source_error("{} is declared without a value", definition.name->text);
    }
    EvaluatedValue value = evaluate_at_definition(definition, statement->children.back());
    if (statement->kind == Node::Kind::AugmentedAssign) {
        Frame frame{definition.scope, definition.offset()};
        const SaveAndRestore frame_guard(frame_, &frame);
        return evaluate_binary(statement->text().substr(0, statement->text().size() - 1),
                               evaluate((*statement)[0]), value, statement->position());
    }
    for (const Node& target : std::span(statement->children).first(statement->children.size() - 1)) {
        if (std::optional<EvaluatedValue> found = find_unpacked_value(target, value, definition.name)) {
            return std::move(*found);
        }
    }
    throw_source_error("{} is assigned on line {} by an unsupported form of assignment",
                       definition.name->text, definition.name->position.line);
}

EvaluatedValue Evaluator::evaluate_import(const Definition& definition, std::string_view member) {
    return with_error_location(definition.name->position, [&]() -> EvaluatedValue {
        const ExternalName external{definition.module};
        const bool is_built_in = is_known_library(external.library());
        const Module* file =
            is_built_in ? nullptr : library_.find_import(*definition.scope->module, definition.module);
        if (member.empty()) {
            return file != nullptr ? EvaluatedValue(&file->scope()) : EvaluatedValue(external);
        }
        if (file == nullptr || file->scope().find(member).empty()) {
            const std::string submodule_name =
                std::format("{}{}{}", definition.module, definition.module.ends_with('.') ? "" : ".", member);
            if (const Module* submodule =
                    is_built_in ? nullptr : library_.find_import(*definition.scope->module, submodule_name)) {
                return &submodule->scope();
            }
        }
        return get_attribute(file != nullptr ? EvaluatedValue(&file->scope()) : EvaluatedValue(external),
                             member);
    });
}

EvaluatedValue Evaluator::get_attribute(const EvaluatedValue& object, std::string_view name) {
    if (const auto* external = object.as<ExternalName>()) {
        const std::string path = std::format("{}.{}", external->path, name);
        const Module* file = is_known_library(external->library()) || frame_ == nullptr
                                 ? nullptr
                                 : library_.find_import(*frame_->scope->module, path);
        return file != nullptr ? EvaluatedValue(&file->scope()) : get_external_member(*external, name);
    }
    const auto* const* scope = object.as<const Scope*>();
    if (scope == nullptr) {
        return get_member(object, name);
    }
    std::optional<EvaluatedValue> found = find_in_scope(**scope, name);
    if (!found) {
        throw_source_error("{} does not define {}{}",
                           (*scope)->parent != nullptr ? "the class" : (*scope)->module->name(), name,
                           format_spelling_hint(name, collect_names(**scope)));
    }
    return std::move(*found);
}

void Evaluator::require_warp_decorator(const Definition& definition) {
    const Node decorator = parse_expression(definition.decorator);
    const EvaluatedValue value =
        evaluate_at_definition(definition, decorator.kind == Node::Kind::Call ? decorator[0] : decorator);
    if (value.as<ExternalName>() == nullptr || value.as<ExternalName>()->library() != "warp") {
        throw_source_error_at(decorator.position(), "expected a Warp decorator, got {}", describe(value));
    }
}

EvaluatedValue Evaluator::evaluate_class(const Definition& definition) {
    if (definition.kind == Kind::Class) {
        // In Warp, an empty class that derives from a vector type is an alias of that type.
        const Tokens base = definition.statement.subspan(2);
        if (base[0].is("(") && !base[1].is(")") && definition.body->definitions.empty()) {
            return evaluate_at_definition(definition, parse_expression(base));
        }
        return definition.body;
    }
    require_warp_decorator(definition);
    // A value needs at least one component, so an empty struct is represented as a `StructWithArrays`.
    if (collect_fields(definition).empty()) {
        return TypeName{.kind = TypeName::Kind::StructWithArrays, .struct_definition = &definition};
    }
    std::vector<Field> fields;
    for (const Definition* field : collect_fields(definition)) {
        const TypeName type = evaluate_annotation(*field, parse_expression(field->statement.subspan(2)));
        if (type.kind == TypeName::Kind::Array || type.kind == TypeName::Kind::StructWithArrays) {
            return TypeName{.kind = TypeName::Kind::StructWithArrays, .struct_definition = &definition};
        }
        fields.push_back({field->name->text,
                          with_error_location(field->name->position, [&] { return to_value_type(type); })});
    }
    return TypeName{.type = with_error_location(definition.name->position,
                                                [&] { return make_struct(definition.name->text, fields); })};
}

TypeName Evaluator::evaluate_annotation(const Definition& definition, const Node& node) {
    if (!node.is_present()) {
        throw_source_error_at(node.position(),
                              "missing type annotation; Warp requires one, as in \"x: float\"");
    }
    const EvaluatedValue value = evaluate_at_definition(definition, node);
    if (const auto* external = value.as<ExternalName>()) {
        if (const std::optional<TypeName> unparameterized_type =
                external->library() == "warp"
                    ? with_error_location(node.position(), [&] { return make_type(external->name(), {}); })
                    : std::nullopt) {
            return *unparameterized_type;
        }
        throw_source_error_at(
            node.position(),
            "{} is not a known type; imports resolve only to files under the source's directory",
            external->path);
    }
    if (value.as<TypeName>() == nullptr) {
        throw_source_error_at(node.position(), "expected a type, got {}", describe(value));
    }
    return *value.as<TypeName>();
}

const Evaluator::Parameters& Evaluator::get_parameters(const Definition& function) {
    if (!parameter_cache_.contains(&function)) {
        require_warp_decorator(function);
        Parameters parameters;
        for (const Node& parameter : function.scope->module->get_syntax_tree(function).get_children_from(2)) {
            parameters.emplace_back(parameter.text(), evaluate_annotation(function, parameter[0]));
        }
        parameter_cache_[&function] = std::move(parameters);
    }
    return parameter_cache_.at(&function);
}

EvaluatedValue Evaluator::declare_parameter(const std::string& name, const TypeName& type) {
    return make_parameter(name, type, [](const ir::Symbol& parameter) {
        const int symbol = dynamic::add_parameter(parameter);
        return parameter.kind == ir::SymbolKind::Scalar ? dynamic::load_argument(symbol)
                                                        : make_array_view(dynamic::ArrayRef(symbol));
    });
}

EvaluatedValue Evaluator::make_parameter(const std::string& name, const TypeName& type,
                                         const std::function<EvaluatedValue(const ir::Symbol&)>& make_value) {
    if (type.kind == TypeName::Kind::StructWithArrays) {
        const RecursionGuard recursion_guard(depth_, max_evaluation_depth,
                                             type.struct_definition->name->position);
        Aggregate struct_fields{.kind = Aggregate::Kind::StructWithArrays,
                                .struct_definition = type.struct_definition};
        for (const Definition* field : collect_fields(*type.struct_definition)) {
            struct_fields.elements.push_back(make_parameter(
                std::format("{}.{}", name, field->name->text),
                evaluate_annotation(*field, parse_expression(field->statement.subspan(2))), make_value));
        }
        return struct_fields;
    }
    if (type.is_generic() || type.kind == TypeName::Kind::Reference) {
        throw_source_error("{} cannot be a kernel parameter: its type is {}", name, describe(type));
    }
    return make_value(type.kind == TypeName::Kind::Value
                          ? ir::Symbol{.name = name, .type = *type.type}
                          : ir::Symbol{name, ir::SymbolKind::Array, *type.type, type.rank, true});
}

} // namespace weft::source
