#include <weft/dsl/error.hpp>
#include <weft/dsl/join_text.hpp>
#include <weft/kernels/settings.hpp>

#include <algorithm>
#include <format>

namespace weft {

void SettingsValidator::check(std::string_view key, double value, Bounds bounds) {
    const bool inside = value >= bounds.low && value <= bounds.high; // False for NaN.
    if (!inside) {
        throw UserError(std::format("\"{}\" must be from {:.15g} to {:.15g}, not {:.15g}", key, bounds.low,
                                    bounds.high, value));
    }
}

void SettingsValidator::visit_bool(std::string_view /*key*/, bool& /*value*/) {}

void SettingsValidator::visit_integer(std::string_view key, int& value, Bounds bounds) {
    check(key, value, bounds);
}

void SettingsValidator::visit_integer(std::string_view key, std::optional<int>& value, Bounds bounds) {
    if (value) {
        check(key, *value, bounds);
    }
}

void SettingsValidator::visit_real(std::string_view key, double& value, Bounds bounds) {
    check(key, value, bounds);
}

void SettingsValidator::visit_real(std::string_view key, std::optional<double>& value, Bounds bounds) {
    check(key, value.value_or(bounds.low), bounds);
}

void SettingsValidator::visit_choice(std::string_view key, std::string& value,
                                     std::span<const std::string_view> choices) {
    if (!std::ranges::contains(choices, value)) {
        throw UserError(
            std::format(R"("{}" must be "{}", not "{}")", key, join_text(choices, "\" or \""), value));
    }
}

void SettingsValidator::require(bool condition, const std::string& message) {
    if (!condition) {
        throw UserError(message);
    }
}

} // namespace weft
