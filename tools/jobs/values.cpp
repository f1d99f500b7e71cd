#include "tools/jobs/values.hpp"

#include "tools/formats/npy.hpp"

#include <weft/dsl/join_text.hpp>
#include <weft/dsl/spelling.hpp>

#include <cmath>
#include <format>
#include <numeric>
#include <ranges>
#include <utility>

namespace weft::jobs {
namespace {

template <class T>
std::optional<T> parse_scalar(const Json& json_value) {
    if constexpr (std::same_as<T, bool>) {
        return json_value == true || json_value == 1    ? true
               : json_value == false || json_value == 0 ? std::optional(false)
                                                        : std::nullopt;
    } else if constexpr (std::integral<T>) {
        const bool is_exact_integer = json_value.is_number_float() &&
                                      std::abs(json_value.get<double>()) <= 0x1p53 &&
                                      json_value == json_value.get<std::int64_t>();
        const bool is_in_range = json_value.is_number_unsigned()
                                     ? std::in_range<T>(json_value.get<std::uint64_t>())
                                     : (json_value.is_number_integer() || is_exact_integer) &&
                                           std::in_range<T>(json_value.get<std::int64_t>());
        return is_in_range ? std::optional(json_value.get<T>()) : std::nullopt;
    } else {
        // JSON has no literals for non-finite numbers.
        if (json_value == "nan" || json_value == "inf" || json_value == "-inf") {
            return T(std::stod(json_value.get<std::string>()));
        }
        using Wide = std::conditional_t<std::same_as<T, half>, float, T>;
        const bool is_in_range =
            json_value.is_number() && std::isfinite(static_cast<Wide>(T(json_value.get<double>())));
        return is_in_range ? std::optional(T(json_value.get<double>())) : std::nullopt;
    }
}

void flatten_json(const Json& json_value, std::vector<const Json*>& scalars) {
    if (!json_value.is_array()) {
        return scalars.push_back(&json_value);
    }
    for (const Json& element : json_value) {
        flatten_json(element, scalars);
    }
}

void write_struct(const Script& script, const Json& json_value, const Record& record,
                  const std::string& description, std::byte* destination) {
    Script fields = script.make_nested(description, json_value);
    for (const Field& field : record.fields) {
        fields.reject_null(field.name);
        if (const Json* field_value = fields.find_value(field.name)) {
            const Constant value = read_value(fields, *field_value, field.type, std::string(field.name));
            std::copy_n(value.bytes(), field.type.size(), destination + field.offset);
        }
    }
    fields.reject_unknown_keys();
}

/// An entry of "arrays": its type and shape, and either an input file or a fill value.
struct ArrayDeclaration {
    std::string name;
    Shape shape;
    Constant fill;
    std::optional<formats::NpyFile> file;

    ArrayDeclaration(std::string key, Script& entry, const Source& source) : name(std::move(key)) {
        const std::string dtype = entry.get_string("dtype");
        const std::optional<std::filesystem::path> path = entry.read_path("file");
        const Json* extents = entry.find_value("shape");
        entry.reject_null("fill");
        const Json* value = entry.find_value("fill");
        entry.reject_unknown_keys();
        entry.require(path || extents != nullptr, R"(an array needs a "file" or a "shape")");
        entry.require(!path || value == nullptr, R"(an array cannot have both a "file" and a "fill")");

        const Type type = entry.with_error_location([&] { return source.type(dtype); });
        fill = value != nullptr ? read_value(entry, *value, type, "fill") : Constant(type);
        shape = path ? file.emplace(*path).get_array_shape(type) : read_shape(entry, *extents, "shape");
        entry.require(shape.size() <= max_rank,
                      std::format("the file has {} dimensions of {}, but the limit is {}", shape.size(),
                                  dtype, max_rank));
        entry.require(extents == nullptr || read_shape(entry, *extents, "shape") == shape,
                      std::format(R"("shape" does not match the shape of "file", which is [{}])",
                                  join_text(shape, ", ")));
    }

    double compute_bytes() const {
        return std::accumulate(shape.begin(), shape.end(), static_cast<double>(fill.type().size()),
                               std::multiplies());
    }
};

} // namespace

Constant read_value(const Script& script, const Json& json_value, Type type, const std::string& description) {
    std::vector<std::byte> bytes(type.size());
    if (type.kind == TypeKind::Struct && json_value.is_object()) {
        write_struct(script, json_value, *type.record, description, bytes.data());
        return {type, bytes.data()};
    }
    std::vector<const Json*> scalars;
    flatten_json(json_value, scalars);
    if (json_value.is_array() && std::ssize(scalars) != type.component_count) {
        script.throw_error(std::format("{} has type {}, which has {} component{}, but the list has {}",
                                       description, get_warp_type_name(type), type.component_count,
                                       type.component_count == 1 ? "" : "s", scalars.size()));
    }
    for (int k = 0; k < type.component_count; ++k) {
        const Json& scalar = *scalars[json_value.is_array() ? k : 0];
        with_host_scalar(type.get_component_layout(k).scalar, [&]<class T>(T /*zero*/) {
            const std::optional<T> value = parse_scalar<T>(scalar);
            if (!value) {
                script.throw_error(std::format("{} has type {}, which cannot represent {}", description,
                                               get_warp_type_name(type), format_json_excerpt(scalar)));
            }
            std::memcpy(&bytes[type.get_component_layout(k).offset], &*value, sizeof(T));
        });
    }
    return {type, bytes.data()};
}

Shape read_shape(const Script& script, const Json& json_value, std::string_view key) {
    Shape shape;
    for (const Json& extent : json_value.is_array() ? json_value : Json::array({json_value})) {
        shape.push_back(parse_scalar<int>(extent).value_or(-1));
    }
    if (shape.empty() || shape.size() > max_rank || std::ranges::min(shape) < 0) {
        script.throw_error(std::format("\"{}\" must be 1 to {} whole numbers from 0 to {}, not {}", key,
                                       max_rank, INT32_MAX, format_json_excerpt(json_value)));
    }
    return shape;
}

NamedArrays::NamedArrays(Script& script, const Source& source, const Device& device) {
    std::vector<ArrayDeclaration> declarations;
    double bytes = 0;
    Json entries = script.get_object("arrays");
    for (const auto& item : entries.items()) {
        Script entry = script.make_nested("arrays." + item.key(), item.value());
        bytes += declarations.emplace_back(item.key(), entry, source).compute_bytes();
        if (declarations.back().file) {
            item.value()["file"] = entry.resolved()["file"];
        }
    }
    script.set_resolved("arrays", std::move(entries));
    device.require_memory(bytes, "the arrays");
    for (const ArrayDeclaration& array : declarations) {
        const Type type = array.fill.type();
        arrays_.emplace(array.name, array.file
                                        ? AnyArray(device, array.shape, type, array.file->read_as(type))
                                        : AnyArray(device, array.shape, array.fill));
    }
}

const AnyArray* NamedArrays::find(const Json& name) const {
    const auto found = name.is_string() ? arrays_.find(name) : arrays_.end();
    return found != arrays_.end() ? &found->second : nullptr;
}

const AnyArray& NamedArrays::get(const Script& script, const Json& name) const {
    if (find(name) == nullptr) {
        std::vector<std::string> names;
        std::ranges::transform(arrays_, std::back_inserter(names),
                               [](const auto& entry) { return entry.first; });
        const std::string nearest =
            name.is_string() ? find_closest_match(name.get<std::string>(), names) : "";
        script.throw_error(
            std::format("{} is not the name of an array{}", format_json_excerpt(name),
                        nearest.empty() ? "" : "; did you mean " + format_json_excerpt(nearest) + "?"));
    }
    return *find(name);
}

AnyArgument NamedArrays::read_argument(const Script& script, const Json& json_value,
                                       const ir::Symbol& parameter) const {
    if (parameter.kind == ir::SymbolKind::Scalar && parameter.type == Scalar::U64 && json_value.is_string()) {
        if (!has_id(json_value)) {
            script.throw_error(
                std::format("{} is not the name of a grid, mesh or BVH", format_json_excerpt(json_value)));
        }
        return Constant(ids_.at(json_value));
    }
    if (parameter.kind == ir::SymbolKind::Scalar && find(json_value) == nullptr) {
        return read_value(script, json_value, parameter.type, parameter.name);
    }
    const AnyArray& array = get(script, json_value);
    if (array.type() != parameter.type || std::ssize(array.shape()) != parameter.rank) {
        script.throw_error(std::format(
            "{} must be {}{}, but {} is a {}-dimensional array of {}", parameter.name,
            parameter.rank > 0 ? std::format("a {}-dimensional array of ", parameter.rank) : "a value of ",
            get_warp_type_name(parameter.type), format_json_excerpt(json_value), array.shape().size(),
            get_warp_type_name(array.type())));
    }
    return array;
}

std::vector<AnyArgument> NamedArrays::read_arguments(const Script& script, const Json& json_value,
                                                     std::span<const ir::Symbol> parameters,
                                                     const std::string& callee) const {
    const auto get_root_name = [](const ir::Symbol& parameter) {
        return parameter.name.substr(0, parameter.name.find('.'));
    };
    std::vector<std::string> root_names(std::from_range, parameters | std::views::transform(get_root_name));
    root_names.erase(std::ranges::unique(root_names).begin(), root_names.end());
    if (root_names.size() != json_value.size()) {
        script.throw_error(std::format("{} takes {} argument{} ({}), but \"args\" has {}", callee,
                                       root_names.size(), root_names.size() == 1 ? "" : "s",
                                       join_text(root_names, ", "), json_value.size()));
    }
    std::vector<AnyArgument> arguments;
    for (const ir::Symbol& parameter : parameters) {
        const Json& root_value =
            json_value[std::ranges::find(root_names, get_root_name(parameter)) - root_names.begin()];
        std::string path = parameter.name.substr(get_root_name(parameter).size());
        std::ranges::replace(path, '.', '/');
        const Json::json_pointer field(path);
        if (!root_value.contains(field)) {
            script.throw_error(std::format("{} is a struct, and needs an object with the field {}",
                                           get_root_name(parameter), parameter.name));
        }
        arguments.push_back(read_argument(script, root_value.at(field), parameter));
    }
    return arguments;
}

} // namespace weft::jobs
