#include "tools/jobs/script.hpp"

#include "tools/formats/text.hpp"

#include <weft/dsl/spelling.hpp>

#include <algorithm>
#include <cmath>
#include <format>
#include <set>

namespace weft::jobs {
namespace {

constexpr std::uintmax_t max_script_bytes = 16 << 20;
constexpr int max_json_depth = 64;

/// Parses JSON that may contain comments. Throws `UserError` for a syntax error, a duplicate key or excessive
/// nesting.
Json parse_json(std::string_view text) {
    // The parser would take a NUL byte as the end of the text.
    if (const std::size_t offset = text.find('\0'); offset != std::string_view::npos) {
        throw UserError(std::format("line {} has a NUL byte; the text may mix UTF-8 and UTF-16",
                                    1 + std::ranges::count(text.substr(0, offset), '\n')));
    }
    std::vector<std::set<std::string>> open_objects;
    const auto check_event = [&](int depth, Json::parse_event_t event, const Json& item) {
        if (depth > max_json_depth) {
            throw UserError(std::format("the nesting depth exceeds the limit of {}", max_json_depth));
        }
        if (event == Json::parse_event_t::object_start) {
            open_objects.emplace_back();
        } else if (event == Json::parse_event_t::object_end) {
            open_objects.pop_back();
        } else if (event == Json::parse_event_t::key && !open_objects.back().insert(item).second) {
            throw UserError(std::format("the key {} occurs more than once", item.dump()));
        }
        return true;
    };
    try {
        return Json::parse(text, check_event, true, true);
    } catch (const Json::exception& error) {
        const std::string_view message = error.what();
        throw UserError(std::string(message.substr(message.find("] ") + 2))); // Strip the exception id.
    }
}

/// Keeps a symbolic link in the last component, whose extension selects the file format.
std::string make_absolute_path(const std::filesystem::path& path) {
    std::error_code error;
    const std::filesystem::path directory =
        std::filesystem::weakly_canonical(std::filesystem::absolute(path, error).parent_path(), error);
    return error ? path : directory / path.filename();
}

} // namespace

std::string format_json_excerpt(const Json& value) {
    constexpr std::size_t max_length = 60;
    const std::string text = value.dump(-1, ' ', true, Json::error_handler_t::replace);
    return text.size() > max_length ? text.substr(0, max_length) + "..." : text;
}

void Script::Inputs::add(const std::filesystem::path& path) {
    paths.push_back(path);
    if (observer) {
        observer(path);
    }
}

Script::Script(const Script& parent, std::string name, Json object)
    : script_name_(parent.script_name_), directory_(parent.directory_), object_path_(std::move(name)),
      object_(std::move(object)), inputs_(parent.inputs_) {
    require(object_.is_object(), std::format("expected an object, not {}", format_json_excerpt(object_)));
}

Script Script::make_nested(const std::string& name, const Json& object) const {
    return {*this, object_path_.empty() ? name : object_path_ + '.' + name, object};
}

void Script::check_script_size(std::uintmax_t size) const {
    if (size > max_script_bytes) {
        throw_error(
            std::format("the script has {} bytes, but the limit is {} MiB", size, max_script_bytes >> 20));
    }
}

void Script::parse_root(std::string_view text) {
    object_ = with_error_location([&] { return parse_json(text); });
    require(object_.is_object(), R"(a script must be a JSON object, such as {"job": "tracks"})");
}

Script::Script(std::string_view text, std::filesystem::path directory)
    : script_name_("the script"), directory_(std::move(directory)), inputs_(std::make_shared<Inputs>()) {
    check_script_size(text.size());
    parse_root(text);
}

Script::Script(const std::filesystem::path& script_path, const std::vector<std::string>& overrides,
               Source::FileObserver observer)
    : script_name_(script_path), directory_(script_path.parent_path()),
      inputs_(std::make_shared<Inputs>(Inputs{{}, std::move(observer)})) {
    inputs_->add(script_path);
    if (std::error_code error; std::filesystem::is_regular_file(script_path, error)) {
        check_script_size(std::filesystem::file_size(script_path));
    }
    parse_root(formats::read_text_file(script_path));
    for (const std::string& setting : overrides) {
        const std::size_t separator_index = setting.find('=');
        if (separator_index == std::string::npos) {
            throw UserError(std::format("--set takes KEY=VALUE, not \"{}\"", setting));
        }
        const std::string value = setting.substr(separator_index + 1);
        object_[setting.substr(0, separator_index)] = Json::accept(value) ? parse_json(value) : Json(value);
    }
}

Json Script::read_nested(const std::string& name, const Json& object,
                         const std::function<void(Script&)>& read_keys) const {
    Script entry = make_nested(name, object);
    read_keys(entry);
    entry.reject_unknown_keys();
    return entry.resolved();
}

void Script::read_object(std::string_view key, const std::function<void(Script&)>& read_keys) {
    if (const Json* json_value = find_value(key)) {
        set_resolved(key, read_nested(std::string(key), *json_value, read_keys));
    }
}

void Script::read_each_object(std::string_view key, const std::function<void(Script&)>& read_keys) {
    Json entries = get_list(key);
    for (std::size_t k = 0; k < entries.size(); ++k) {
        entries[k] = read_nested(std::format("{}[{}]", key, k), entries[k], read_keys);
    }
    set_resolved(key, std::move(entries));
}

std::string Script::add_location(const std::string& message) const {
    return std::format("{}: {}{}{}", script_name_, object_path_, object_path_.empty() ? "" : ": ", message);
}

void Script::throw_error(const std::string& message) const {
    throw UserError(add_location(message));
}

void Script::require(bool condition, const std::string& message) {
    if (!condition) {
        throw_error(message);
    }
}

const Json* Script::find_typed_value(std::string_view key, bool (Json::*has_type)() const noexcept,
                                     const char* expected_type) {
    const auto found = object_.find(std::string(key));
    if (found == object_.end() || found->is_null()) {
        return nullptr;
    }
    if (!((*found).*has_type)()) {
        throw_error(
            std::format("\"{}\" must be {}, not {}", key, expected_type, format_json_excerpt(*found)));
    }
    return &*found;
}

std::optional<double> Script::read_number(std::string_view key, Bounds bounds, bool is_integer) {
    const Json* json_value =
        find_typed_value(key, &Json::is_number, is_integer ? "a whole number" : "a number");
    if (json_value == nullptr) {
        return {};
    }
    return check_number(key, json_value->get<double>(), bounds, is_integer);
}

std::vector<double> Script::read_numbers(std::string_view key, int count, Bounds bounds, bool is_integer) {
    const Json* json_value = find_value(key);
    if (json_value == nullptr) {
        return {};
    }
    require(json_value->is_array() && std::ssize(*json_value) == count &&
                std::ranges::all_of(*json_value, &Json::is_number),
            std::format("\"{}\" must be a list of {} numbers, not {}", key, count,
                        format_json_excerpt(*json_value)));
    std::vector<double> values;
    for (const Json& value : *json_value) {
        values.push_back(check_number(key, value, bounds, is_integer));
    }
    return values;
}

double Script::check_number(std::string_view key, double value, Bounds bounds, bool is_integer) {
    require(!is_integer || value == std::trunc(value),
            std::format("\"{}\" must be a whole number, not {:.15g}", key, value));
    try {
        SettingsValidator::check(key, value, bounds);
    } catch (const UserError& error) {
        throw_error(error.what());
    }
    return value;
}

void Script::visit_bool(std::string_view key, bool& value) {
    const Json* json_value = find_typed_value(key, &Json::is_boolean, "true or false");
    value = json_value != nullptr ? json_value->get<bool>() : value;
    set_resolved(key, value);
}

void Script::visit_integer(std::string_view key, int& value, Bounds bounds) {
    value = static_cast<int>(read_number(key, bounds, true).value_or(value));
    set_resolved(key, value);
}

void Script::visit_integer(std::string_view key, std::optional<int>& value, Bounds bounds) {
    if (const std::optional<double> json_value = read_number(key, bounds, true)) {
        value = static_cast<int>(*json_value);
    }
    set_resolved(key, value ? Json(*value) : Json());
}

void Script::visit_real(std::string_view key, double& value, Bounds bounds) {
    value = read_number(key, bounds, false).value_or(value);
    set_resolved(key, value);
}

void Script::visit_real(std::string_view key, std::optional<double>& value, Bounds bounds) {
    if (const std::optional<double> json_value = read_number(key, bounds, false)) {
        value = json_value;
    }
    set_resolved(key, value ? Json(*value) : Json());
}

void Script::visit_choice(std::string_view key, std::string& value,
                          std::span<const std::string_view> choices) {
    value = read_choice(key, choices).value_or(value);
    set_resolved(key, value);
}

std::optional<std::string> Script::read_choice(std::string_view key,
                                               std::span<const std::string_view> choices) {
    const Json* json_value = find_typed_value(key, &Json::is_string, "a string");
    set_resolved(key, json_value != nullptr ? *json_value : Json());
    if (json_value == nullptr) {
        return {};
    }
    auto value = json_value->get<std::string>();
    try {
        SettingsValidator().visit_choice(key, value, choices);
    } catch (const UserError& error) {
        throw_error(error.what());
    }
    return value;
}

std::optional<std::filesystem::path> Script::read_path(std::string_view key) {
    const Json* json_value = find_typed_value(key, &Json::is_string, "a file name");
    if (json_value == nullptr) {
        set_resolved(key, Json());
        return {};
    }
    inputs_->add(directory_ / json_value->get<std::string>());
    set_resolved(key, make_absolute_path(inputs_->paths.back()));
    return inputs_->paths.back();
}

std::vector<std::filesystem::path> Script::read_paths(std::string_view key) {
    const Json* json_value = find_value(key);
    std::vector<std::filesystem::path> paths;
    Json absolute_paths;
    for (const Json& name : json_value != nullptr ? *json_value : Json()) {
        require(name.is_string() && !json_value->is_object(),
                std::format("\"{}\" must be a file name or a list of them, not {}", key,
                            format_json_excerpt(*json_value)));
        inputs_->add(paths.emplace_back(directory_ / name.get<std::string>()));
        absolute_paths.push_back(make_absolute_path(paths.back()));
    }
    require(json_value == nullptr || !paths.empty(), std::format("\"{}\" must list at least one file", key));
    set_resolved(key, json_value != nullptr && json_value->is_string() ? absolute_paths[0] : absolute_paths);
    return paths;
}

Source Script::read_source(std::string_view key) {
    const std::filesystem::path source_path = directory_ / get_string(key);
    set_resolved(key, make_absolute_path(source_path));
    return Source::from_file(source_path,
                             [inputs = inputs_](const std::filesystem::path& path) { inputs->add(path); });
}

const Json* Script::find_value(std::string_view key) {
    const auto found = object_.find(std::string(key));
    set_resolved(key, found != object_.end() ? *found : Json());
    return found != object_.end() && !found->is_null() ? &*found : nullptr;
}

void Script::set_resolved(std::string_view key, Json value) {
    if (!value.is_null()) {
        reject_null(key);
    }
    resolved_[std::string(key)] = std::move(value);
}

void Script::reject_null(std::string_view key) const {
    if (const auto found = object_.find(std::string(key)); found != object_.end() && found->is_null()) {
        throw_error(std::format("\"{}\" must not be null", key));
    }
}

const Json& Script::get_required(std::string_view key) {
    reject_null(key);
    const Json* json_value = find_value(key);
    if (json_value == nullptr) {
        std::vector<std::string> unread_keys;
        for (const auto& item : object_.items()) {
            if (!resolved_.contains(item.key())) {
                unread_keys.push_back(item.key());
            }
        }
        const std::string misspelled_key = find_closest_match(key, unread_keys, 2);
        throw_error(misspelled_key.empty() ? std::format("the key \"{}\" is missing", key)
                                           : std::format("unknown key {}; did you mean \"{}\"?",
                                                         format_json_excerpt(misspelled_key), key));
    }
    return *json_value;
}

std::string Script::get_string(std::string_view key) {
    get_required(key);
    return *find_typed_value(key, &Json::is_string, "a string");
}

Json Script::get_list(std::string_view key) {
    reject_null(key);
    const Json* json_value = find_typed_value(key, &Json::is_array, "a list");
    return resolved_[std::string(key)] = json_value != nullptr ? *json_value : Json::array();
}

Json Script::get_object(std::string_view key) {
    reject_null(key);
    const Json* json_value = find_typed_value(key, &Json::is_object, "an object");
    return resolved_[std::string(key)] = json_value != nullptr ? *json_value : Json::object();
}

void Script::reject_unknown_keys() const {
    std::vector<std::string> known_keys;
    for (const auto& item : resolved_.items()) {
        known_keys.push_back(item.key());
    }
    for (const auto& item : object_.items()) {
        if (!resolved_.contains(item.key())) {
            throw_error(std::format("unknown key {}; did you mean \"{}\"?", format_json_excerpt(item.key()),
                                    find_closest_match(item.key(), known_keys)));
        }
    }
}

} // namespace weft::jobs
