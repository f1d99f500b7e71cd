#include <weft/dsl/builder.hpp>
#include <weft/dsl/value.hpp>

#include <algorithm>
#include <format>
#include <ranges>

namespace weft::dynamic {
namespace {

std::vector<Type> collect_types(const std::vector<Value>& values) {
    return {std::from_range, values | std::views::transform(&Value::type)};
}

/// Reads one value of each of `types` from `cursor`, and advances it.
std::vector<Value> split_values(const std::vector<Type>& types, ir::Values::const_iterator& cursor) {
    std::vector<Value> values;
    for (const Type& type : types) {
        values.emplace_back(type, ir::Values(cursor, cursor + type.component_count));
        cursor += type.component_count;
    }
    return values;
}

} // namespace

std::vector<Value> with_gradient(const std::vector<Value>& inputs, const std::vector<Value>& outputs,
                                 GradientRule rule) {
    if (outputs.empty()) {
        return {};
    }
    ir::Builder& builder = ir::Builder::current();
    std::vector<ir::GradientRule>& rules = builder.function().rules;
    ir::Instr custom{.op = ir::Op::Custom};
    std::ranges::for_each(inputs, [&](const Value& input) { input.append_to(custom.operands); });
    custom.attributes = {ir::RuleId(static_cast<int>(rules.size())),
                         static_cast<int>(custom.operands.size())};
    std::ranges::for_each(outputs, [&](const Value& output) { output.append_to(custom.operands); });
    std::vector<Scalar> result_types;
    std::transform(custom.operands.begin() + custom.input_count(), custom.operands.end(),
                   std::back_inserter(result_types), [&](ir::ValueId id) { return builder.get_type(id); });

    rules.emplace_back(
        [rule = std::move(rule), input_types = collect_types(inputs),
         output_types = collect_types(outputs)](const ir::Values& operands, const ir::Values& adjoints) {
        auto operand = operands.begin();
        auto adjoint = adjoints.begin();
        const std::vector<Value> arguments = split_values(input_types, operand);
        const std::vector<Value> input_adjoints =
            rule(arguments, split_values(output_types, operand), split_values(output_types, adjoint));
        if (input_adjoints.size() != input_types.size()) {
            throw_trace_error(std::format("a custom gradient returned {} adjoints for {} inputs",
                                          input_adjoints.size(), input_types.size()));
        }
        ir::Values ids;
        for (std::size_t k = 0; k < input_adjoints.size(); ++k) {
            input_adjoints[k].as(input_types[k]).append_to(ids);
        }
        return ids;
    });
    const ir::Values results = builder.emit(std::move(custom), result_types);
    auto result = results.begin();
    return split_values(collect_types(outputs), result);
}

} // namespace weft::dynamic
