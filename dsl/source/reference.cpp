#include "dsl/source/evaluated_value.hpp"

#include <numeric>

namespace weft::source {
namespace {

using dynamic::ElementRef;
using dynamic::Variable;

ElementRef select_component(ElementRef element, int component) {
    element.component = component;
    return element;
}

bool is_contiguous(const std::vector<int>& components) {
    return std::ranges::adjacent_find(components, [](int a, int b) { return b != a + 1; }) ==
           components.end();
}

Value load_components(const Reference::Root& root, int first, Type type) {
    if (const auto* element = std::get_if<ElementRef>(&root)) {
        return select_component(*element, first).load(type);
    }
    const auto* variable = std::get_if<Variable>(&root);
    return variable != nullptr ? variable->extract_components(first, type).get()
                               : std::get<Value>(root).extract_components(first, type);
}

void store_components(const Reference::Root& root, int first, const Value& value) {
    if (const auto* element = std::get_if<ElementRef>(&root)) {
        return select_component(*element, first).store(value);
    }
    if (std::holds_alternative<Value>(root)) {
        throw_source_error("cannot assign to a constant or a temporary");
    }
    std::get<Variable>(root).extract_components(first, value.type()).set(value);
}

/// Traces `action(offset)` for each possible offset, conditional on the run-time offset being equal to it.
/// Only the selected components may be written, because other threads may write the others concurrently.
template <class Action>
void dispatch_on_offset(const Reference& reference, const Action& action) {
    for (const int offset : reference.possible_offsets) {
        reference.dynamic_offset
            ? dynamic::emit_if(*reference.dynamic_offset == offset, [&] { action(offset); })
            : action(offset);
    }
}

} // namespace

Reference::Reference(Root root_storage, Type value_type)
    : root(std::move(root_storage)), type(value_type), components(value_type.component_count) {
    std::ranges::iota(components, 0);
}

Reference Reference::extract_components(int first, Type value_type) const {
    Reference result = *this;
    result.type = value_type;
    result.components.assign(components.begin() + first,
                             components.begin() + first + value_type.component_count);
    return result;
}

Value Reference::load() const {
    const auto load_at_offset = [&](int offset) {
        return is_contiguous(components) ? load_components(root, components.front() + offset, type)
                                         : dynamic::tabulate(type, [&](int k) {
            return load_components(root, components[k] + offset, type.scalar);
        });
    };
    Value loaded = load_at_offset(possible_offsets.front());
    for (const int offset : std::span(possible_offsets).subspan(1)) {
        loaded = select(*dynamic_offset == offset, load_at_offset(offset), loaded);
    }
    return loaded;
}

void Reference::store(const Value& value) const {
    dispatch_on_offset(*this, [&](int offset) {
        if (is_contiguous(components)) {
            return store_components(root, components.front() + offset, value);
        }
        for (int k = 0; k < type.component_count; ++k) {
            store_components(root, components[k] + offset, value[k]);
        }
    });
    if (known_constant) {
        *known_constant = {};
    }
}

Value Reference::apply_atomic(ir::Op op, const std::vector<Value>& operands) const {
    const auto apply_at_offset = [&](int offset) {
        return dynamic::tabulate(type, [&](int k) {
            std::vector<Value> scalars;
            std::ranges::transform(operands, std::back_inserter(scalars),
                                   [&](const Value& operand) { return operand[k]; });
            return select_component(std::get<ElementRef>(root), components[k] + offset).atomic(op, scalars);
        });
    };
    if (!dynamic_offset) {
        return apply_at_offset(0);
    }
    const Variable previous_value(Value::zero(type));
    dispatch_on_offset(*this, [&](int offset) { previous_value.set(apply_at_offset(offset)); });
    return previous_value.get();
}

} // namespace weft::source
