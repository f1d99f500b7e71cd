#pragma once

#include <weft/dsl/source.hpp>
#include <weft/kernels/settings.hpp>

#include <nlohmann/json.hpp>

#include <filesystem>

namespace weft::jobs {

using Json = nlohmann::ordered_json;

/// The JSON object of a job, or an object nested in it. Reads keys into settings, validates them, and records
/// the resolved values for the report. Its errors are prefixed with the script name and the path of the
/// object.
class Script final : public SettingsVisitor {
public:
    /// Each of `overrides` is KEY=VALUE, where VALUE is JSON or an unquoted string. `observer` is called with
    /// the path of the script and of each input file before that file is read.
    Script(const std::filesystem::path& script_path, const std::vector<std::string>& overrides,
           Source::FileObserver observer = {});

    /// Parses `text`. Paths in it are relative to `directory`.
    Script(std::string_view text, std::filesystem::path directory);

    /// Returns a `Script` for the nested `object`. Errors identify it by `name`, such as "steps[2]".
    Script make_nested(const std::string& name, const Json& object) const;

    void visit_bool(std::string_view key, bool& value) override;
    void visit_integer(std::string_view key, int& value, Bounds bounds) override;
    void visit_integer(std::string_view key, std::optional<int>& value, Bounds bounds) override;
    void visit_real(std::string_view key, double& value, Bounds bounds) override;
    void visit_real(std::string_view key, std::optional<double>& value, Bounds bounds) override;
    void visit_choice(std::string_view key, std::string& value,
                      std::span<const std::string_view> choices) override;
    void require(bool condition, const std::string& message) override;

    /// Reads a list of exactly `N` numbers into `value`, which is unchanged if `key` is absent.
    template <class T, int N>
    void read_vector(std::string_view key, vec<T, N>& value, Bounds bounds) {
        const std::vector<double> parsed = read_numbers(key, N, bounds, std::integral<T>);
        Json components;
        for (int k = 0; k < N; ++k) {
            value[k] = parsed.empty() ? value[k] : static_cast<T>(parsed[k]);
            components.push_back(value[k]);
        }
        set_resolved(key, components);
    }

    /// If `key` is present, calls `read_keys` with its object, and records the resolved values.
    void read_object(std::string_view key, const std::function<void(Script&)>& read_keys);
    /// Like `read_object`, for each object in the list under `key`.
    void read_each_object(std::string_view key, const std::function<void(Script&)>& read_keys);

    /// Returns the value of `key`, which must be one of `choices`, or nothing if it is absent.
    std::optional<std::string> read_choice(std::string_view key, std::span<const std::string_view> choices);
    /// Returns the path under `key`, resolved against the script's directory, and registers it as an input.
    /// Its resolved value is an absolute path.
    std::optional<std::filesystem::path> read_path(std::string_view key);

    /// Registers an input file that the script does not reference directly.
    void add_input(const std::filesystem::path& path) { inputs_->add(path); }

    /// Like `read_path`, for a file name or a list of file names.
    std::vector<std::filesystem::path> read_paths(std::string_view key);

    /// Loads the Warp source file under `key`, and registers it and its imports as inputs.
    Source read_source(std::string_view key);

    /// These throw `UserError` if `key` is absent.
    std::string get_string(std::string_view key);
    const Json& get_required(std::string_view key);
    /// These return an empty list or object if `key` is absent.
    Json get_list(std::string_view key);
    Json get_object(std::string_view key);
    /// Returns null if `key` is absent or null. In either case `key` is marked as known.
    const Json* find_value(std::string_view key);

    bool has_key(std::string_view key) const { return object_.contains(key); }

    /// Records the resolved value of `key`, such as a default that depends on other keys or on the input.
    /// Unless `value` is null, calls `reject_null`: a null in a script never stands for a default value.
    void set_resolved(std::string_view key, Json value);

    /// Throws `UserError` if `key` is present and null.
    void reject_null(std::string_view key) const;

    /// Throws `UserError` for a key that has not been read, suggesting the closest known key. Call it after
    /// reading all keys.
    void reject_unknown_keys() const;

    [[noreturn]] void throw_error(const std::string& message) const;

    /// Runs `action`, and prefixes the location of this object to any `UserError` that it throws, except a
    /// `TraceError`, which has a source location.
    template <class Action>
    auto with_error_location(const Action& action) const {
        try {
            return action();
        } catch (const TraceError&) {
            throw;
        } catch (const OutOfMemory& error) {
            throw OutOfMemory(add_location(error.what()));
        } catch (const UserError& error) {
            throw_error(error.what());
        }
    }

    const Json& resolved() const { return resolved_; }
    /// The paths of the script and of the files that it references.
    const std::vector<std::filesystem::path>& inputs() const { return inputs_->paths; }

private:
    struct Inputs {
        std::vector<std::filesystem::path> paths;
        Source::FileObserver observer;

        void add(const std::filesystem::path& path);
    };

    Script(const Script& parent, std::string name, Json object);

    void check_script_size(std::uintmax_t size) const;
    void parse_root(std::string_view text);

    /// Returns the value of `key`, or null if it is absent or null. Throws `UserError` unless it satisfies
    /// `has_type`.
    const Json* find_typed_value(std::string_view key, bool (Json::*has_type)() const noexcept,
                                 const char* expected_type);
    std::optional<double> read_number(std::string_view key, Bounds bounds, bool is_integer);
    /// Returns an empty vector if `key` is absent.
    std::vector<double> read_numbers(std::string_view key, int count, Bounds bounds, bool is_integer);
    double check_number(std::string_view key, double value, Bounds bounds, bool is_integer);
    Json read_nested(const std::string& name, const Json& object,
                     const std::function<void(Script&)>& read_keys) const;
    /// Returns `message` prefixed with the script name and the path of this object.
    std::string add_location(const std::string& message) const;

    std::string script_name_; ///< The prefix of error messages.
    std::filesystem::path directory_;
    std::string object_path_; ///< The path of a nested object; empty for the root.
    Json object_;
    Json resolved_ = Json::object();
    std::shared_ptr<Inputs> inputs_;
};

/// Returns `value` as JSON, truncated for use in error messages.
std::string format_json_excerpt(const Json& value);

} // namespace weft::jobs
