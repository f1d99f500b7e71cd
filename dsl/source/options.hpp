#pragma once

#include "dsl/source/evaluated_value.hpp"

namespace weft::source {

/// The options of Warp that affect the results of a kernel.
class Options {
public:
    /// Whether `name` is one of the options that this class stores.
    static bool affects_results(std::string_view name);
    /// Throws `SourceError` at `position` unless Warp has a module option `name`.
    static void check_name(std::string_view name, const Position& position);

    /// `value` is nullopt if it depends on code that is not executed. `None` selects the inherited value.
    void set(std::string_view name, const std::optional<EvaluatedValue>& value, const Position& position);
    /// Copies from `defaults` each option that is not set.
    void inherit(const Options& defaults);

    // These two throw `SourceError` if the value of the option is unknown.
    bool allows_contraction() const { return is_enabled("fuse_fp"); }
    bool checks_assertions() const { return is_enabled("mode"); }

    /// True if the value is unknown, because a deterministic order is valid in every mode.
    bool has_deterministic_atomics() const;
    /// Returns the position that sets `enable_backward` to False, if any.
    std::optional<Position> find_disabled_backward() const;

private:
    struct Setting {
        std::optional<bool> is_enabled;
        Position position;
    };

    bool is_enabled(std::string_view name) const;

    std::map<std::string, Setting, std::less<>> settings_;
};

/// Returns a copy of `function` whose differentiation throws a `SourceError` at `position`.
ir::Function forbid_gradients(ir::Function function, const Position& position);

} // namespace weft::source
