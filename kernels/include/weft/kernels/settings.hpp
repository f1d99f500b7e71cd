#pragma once

#include <weft/dsl/float_mode.hpp>

#include <optional>
#include <span>
#include <string>
#include <string_view>

#pragma GCC visibility push(default)

namespace weft {

/// An inclusive range of valid values.
struct Bounds {
    double low;
    double high;
};

/// Visits each field of a settings struct with its script key. A struct lists its fields once, in `visit`,
/// and validation, script parsing and reports all use that list.
class SettingsVisitor {
public:
    virtual ~SettingsVisitor() = default;

    virtual void visit_bool(std::string_view key, bool& value) = 0;
    virtual void visit_integer(std::string_view key, int& value, Bounds bounds) = 0;
    virtual void visit_integer(std::string_view key, std::optional<int>& value, Bounds bounds) = 0;
    virtual void visit_real(std::string_view key, double& value, Bounds bounds) = 0;
    virtual void visit_real(std::string_view key, std::optional<double>& value, Bounds bounds) = 0;
    virtual void visit_choice(std::string_view key, std::string& value,
                              std::span<const std::string_view> choices) = 0;

    /// Checks a condition on fields that have already been visited.
    virtual void require(bool condition, const std::string& message) = 0;
};

/// Throws `UserError`, naming the key, for the first value that is out of range.
class SettingsValidator : public SettingsVisitor {
public:
    void visit_bool(std::string_view key, bool& value) override;
    void visit_integer(std::string_view key, int& value, Bounds bounds) override;
    void visit_integer(std::string_view key, std::optional<int>& value, Bounds bounds) override;
    void visit_real(std::string_view key, double& value, Bounds bounds) override;
    void visit_real(std::string_view key, std::optional<double>& value, Bounds bounds) override;
    void visit_choice(std::string_view key, std::string& value,
                      std::span<const std::string_view> choices) override;
    void require(bool condition, const std::string& message) override;

    static void check(std::string_view key, double value, Bounds bounds);
};

template <class Settings>
void validate(Settings settings) {
    const DefaultFloatMode mode;
    SettingsValidator validator;
    settings.visit(validator);
}

/// A bit of a course's `faults`, and its name in reports.
struct FaultReason {
    int bit;
    std::string_view name;
};

} // namespace weft

#pragma GCC visibility pop
