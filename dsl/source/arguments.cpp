#include "dsl/source/builtin_calls.hpp"

#include <weft/dsl/join_text.hpp>

#include <format>

namespace weft::source {

std::optional<std::vector<std::optional<EvaluatedValue>>>
Arguments::match_parameters(std::span<const std::string_view> names) const {
    if (positional.size() > names.size()) {
        return {};
    }
    std::vector<std::optional<EvaluatedValue>> matched(positional.begin(), positional.end());
    matched.resize(names.size());
    for (const auto& [name, value] : keyword_arguments) {
        const std::size_t index = std::ranges::find(names, name) - names.begin();
        if (index == names.size() || matched[index]) {
            return {};
        }
        matched[index] = value;
    }
    return matched;
}

EvaluatedValues Arguments::unpack(std::string_view callee, std::initializer_list<std::string_view> names,
                                  std::size_t required_count) const {
    const auto matched = match_parameters(names);
    if (!matched || !std::ranges::all_of(std::span(*matched).first(required_count),
                                         &std::optional<EvaluatedValue>::has_value)) {
        throw_source_error("{} expects arguments ({}), got {}", callee, join_text(names, ", "), describe());
    }
    EvaluatedValues elements;
    for (const std::optional<EvaluatedValue>& value : *matched) {
        elements.push_back(load(value.value_or(None())));
    }
    return elements;
}

EvaluatedValue Arguments::extract_keyword(std::string_view name) {
    const auto found =
        std::ranges::find(keyword_arguments, name, &std::pair<std::string_view, EvaluatedValue>::first);
    if (found == keyword_arguments.end()) {
        return None();
    }
    EvaluatedValue value = load(found->second);
    keyword_arguments.erase(found);
    return value;
}

std::string Arguments::describe() const {
    std::vector<std::string> descriptions;
    std::ranges::transform(positional, std::back_inserter(descriptions),
                           [](const EvaluatedValue& value) { return source::describe(value); });
    for (const auto& [name, value] : keyword_arguments) {
        descriptions.push_back(std::format("{}={}", name, source::describe(value)));
    }
    return std::format("({})", join_text(descriptions, ", "));
}

} // namespace weft::source
