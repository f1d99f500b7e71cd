#include "dsl/source/evaluated_value.hpp"

#include <weft/dsl/builder.hpp>

#include <format>
#include <ranges>

namespace weft::source {
namespace {

using Kind = Aggregate::Kind;

template <class Transform>
EvaluatedValue transform_elements(const Aggregate& aggregate, const Transform& transform) {
    Aggregate result{aggregate.kind, {}, aggregate.symbol, aggregate.struct_definition, aggregate.is_list};
    result.elements.append_range(aggregate.elements | std::views::transform(transform));
    return result;
}

std::string describe(const Aggregate& aggregate) {
    switch (aggregate.kind) {
        case Kind::Tuple: return std::format("a tuple of length {}", aggregate.elements.size());
        case Kind::Dictionary: return "a dictionary";
        case Kind::Range: return "a range";
        case Kind::Slice: return "a slice";
        case Kind::StructWithArrays: return std::string(aggregate.struct_definition->name->text);
        default: return "the array " + dynamic::ArrayRef(aggregate.symbol).declaration().name;
    }
}

} // namespace

std::optional<Type> EvaluatedValue::type() const {
    if (const auto* number = as<Number>()) {
        return number->scalar();
    }
    if (const auto* reference = as<Reference>()) {
        return reference->type;
    }
    return as<Value>() != nullptr ? std::optional(as<Value>()->type()) : std::nullopt;
}

std::string describe(const TypeName& type) {
    const std::string element = type.type ? get_warp_type_name(*type.type) : "Any";
    switch (type.kind) {
        case TypeName::Kind::Array:
            return std::format("array{}[{}]", type.rank > 1 ? std::format("{}d", type.rank) : "", element);
        case TypeName::Kind::Reference: return std::format("ref[{}]", element);
        case TypeName::Kind::StructWithArrays: return std::string(type.struct_definition->name->text);
        default: return type.type ? get_warp_type_name(*type.type) : "Any";
    }
}

std::string describe(const EvaluatedValue& value) {
    if (const std::optional<Type> type = value.type()) {
        return get_warp_type_name(*type);
    }
    if (const auto* aggregate = value.as<Aggregate>()) {
        return describe(*aggregate);
    }
    if (const auto* type = value.as<TypeName>()) {
        return "the type " + describe(*type);
    }
    if (const auto* external = value.as<ExternalName>()) {
        return external->path;
    }
    if (const auto* overloads = value.as<Overloads>()) {
        return std::format("the function {}", overloads->front()->name->text);
    }
    if (const auto* text = value.as<std::string>()) {
        return std::format("the string \"{}\"", text->substr(0, 60));
    }
    return value.is_none() ? "None" : "a module or class";
}

EvaluatedValue load(const EvaluatedValue& value) {
    if (const auto* reference = value.as<Reference>()) {
        const KnownConstant* constant = reference->known_constant.get();
        return constant != nullptr && constant->number && !constant->block.expired()
                   ? EvaluatedValue(*constant->number)
                   : EvaluatedValue(reference->load());
    }
    return value.as<Aggregate>() != nullptr ? transform_elements(*value.as<Aggregate>(), load) : value;
}

Value to_value(const EvaluatedValue& value) {
    if (!value.type()) {
        throw_source_error("expected a value, got {}", describe(value));
    }
    if (const auto* reference = value.as<Reference>()) {
        return reference->load();
    }
    return value.as<Number>() != nullptr ? value.as<Number>()->emit_constant() : *value.as<Value>();
}

Value to_value(const EvaluatedValue& value, Scalar type) {
    if (const auto* number = value.as<Number>()) {
        return number->emit_constant_as(type);
    }
    if (value.type() && (value.type()->scalar != type || value.type()->kind == TypeKind::Struct)) {
        throw_source_error("expected {0}, got {1}; convert it with wp.{0}(...)", get_warp_type_name(type),
                           describe(value));
    }
    return to_value(value);
}

int to_constant_int(const EvaluatedValue& value) {
    const auto* number = value.as<Number>();
    if (number == nullptr || number->is_real() || number->to_integer() < INT32_MIN ||
        number->to_integer() > INT32_MAX) {
        throw_source_error("expected a compile-time 32-bit integer, got {}", describe(value));
    }
    return static_cast<int>(number->to_integer());
}

Type to_value_type(const EvaluatedValue& value) {
    const auto* name = value.as<TypeName>();
    if (name == nullptr || name->kind != TypeName::Kind::Value || !name->type) {
        throw_source_error("expected a value type, got {}", describe(value));
    }
    return *name->type;
}

EvaluatedValue to_boolean(const EvaluatedValue& value) {
    if (const auto* number = value.as<Number>()) {
        return Number::from_bool(number->to_bool());
    }
    if (const Aggregate* array = value.as(Kind::Array)) { // In Warp, this tests whether an array was passed.
        return dynamic::ArrayRef(array->symbol).extent(0) > 0;
    }
    if (value.is_none() || value.as<std::string>() != nullptr) {
        return Number::from_bool(!value.is_none() && !value.as<std::string>()->empty());
    }
    if (!value.type() || !value.type()->is_scalar()) {
        throw_source_error("cannot convert {} to bool", describe(value));
    }
    return convert(to_value(value), Scalar::Bool);
}

EvaluatedValue make_storage(const EvaluatedValue& prototype, std::size_t depth) {
    if (const std::optional<Type> type = prototype.type()) {
        Reference variable(dynamic::Variable::declare_hoisted(*type, depth), *type);
        variable.known_constant = type->is_scalar() ? std::make_shared<KnownConstant>() : nullptr;
        return variable;
    }
    const auto* aggregate = prototype.as<Aggregate>();
    return aggregate != nullptr
               ? transform_elements(*aggregate,
                                    [&](const EvaluatedValue& value) { return make_storage(value, depth); })
               : prototype;
}

bool can_store(const EvaluatedValue& storage, const EvaluatedValue& source) {
    if (storage.type() || source.type()) {
        return storage.type() == source.type();
    }
    if (storage.index() != source.index()) {
        return false;
    }
    if (const auto* aggregate = storage.as<Aggregate>()) {
        const Aggregate& other = *source.as<Aggregate>();
        return aggregate->kind == other.kind && aggregate->symbol == other.symbol &&
               aggregate->struct_definition == other.struct_definition &&
               std::ranges::equal(aggregate->elements, other.elements, can_store);
    }
    const auto is_equal_alternative = [&]<class T>(const T* alternative) {
        return alternative == nullptr || *alternative == *source.as<T>();
    };
    return describe(storage) == describe(source) && is_equal_alternative(storage.as<std::string>()) &&
           is_equal_alternative(storage.as<Overloads>()) && is_equal_alternative(storage.as<const Scope*>());
}

void store(const EvaluatedValue& storage, const EvaluatedValue& source,
           const std::shared_ptr<const void>& block) {
    if (const auto* reference = storage.as<Reference>()) {
        reference->store(to_value(source));
        if (reference->known_constant && source.as<Number>() != nullptr) {
            *reference->known_constant = {*source.as<Number>(), block};
        }
    } else if (const auto* aggregate = storage.as<Aggregate>()) {
        for (std::size_t k = 0; k < aggregate->elements.size(); ++k) {
            store(aggregate->elements[k], source.as<Aggregate>()->elements[k], block);
        }
    }
}

void invalidate_known_constants(const EvaluatedValue& storage, bool keeps_rounded) {
    if (const auto* reference = storage.as<Reference>(); reference != nullptr && reference->known_constant) {
        KnownConstant& constant = *reference->known_constant;
        constant = {keeps_rounded ? constant.number : std::nullopt, constant.block};
    } else if (const auto* aggregate = storage.as<Aggregate>()) {
        std::ranges::for_each(aggregate->elements, [&](const EvaluatedValue& element) {
            invalidate_known_constants(element, keeps_rounded);
        });
    }
}

} // namespace weft::source
