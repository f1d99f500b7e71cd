#include "dsl/source/externals.hpp"

#include "dsl/source/builtin_calls.hpp"
#include "dsl/source/type_names.hpp"

#include <format>
#include <set>

namespace weft::source {
namespace {

bool is_builtin(std::string_view name) {
    return name == "tid" || name == "static" || get_special_forms().contains(name) ||
           get_constructors().contains(name) || !get_signature_texts(name).empty();
}

std::optional<EvaluatedValue> find_type(std::string_view name) {
    static const std::set<std::string_view> generic_names{"Any", "Scalar", "Float", "Int"};
    if (generic_names.contains(name)) {
        return TypeName{};
    }
    const auto found = get_warp_types().find(name);
    return found != get_warp_types().end() ? std::optional<EvaluatedValue>(TypeName{.type = found->second})
                                           : std::nullopt;
}

/// Returns the unsupported Warp feature that `name` belongs to, which is determined by its prefix.
std::optional<std::string_view> find_unsupported_feature(std::string_view name) {
    static const std::vector<std::pair<std::string_view, std::string_view>> features{
        {"tile", "tiles"},
        {"untile", "tiles"},
        {"block_dim", "tiles"},
        {"volume_", "volumes"},
        {"Volume", "volumes"},
        {"texture_", "textures"},
        {"Texture", "textures"},
        {"indexed", "indexed arrays"},
        {"fabric", "Fabric arrays"},
        {"bfloat16", "bfloat16 numbers"},
        {"fem", "finite elements"},
        {"sparse", "sparse matrices"},
        {"expect_", "test assertions"},
        {"grad", "gradients within a kernel"},
        {"func_native", "native snippets"}};
    const auto found =
        std::ranges::find_if(features, [&](const auto& feature) { return name.starts_with(feature.first); });
    return found != features.end() ? std::optional(found->second) : std::nullopt;
}

EvaluatedValue get_warp_member(const ExternalName& library, std::string_view name) {
    static const std::set<std::string_view> module_level_names{
        "kernel",  "func",       "struct",         "constant", "types",     "array",  "array1d",
        "array2d", "array3d",    "array4d",        "ref",      "vec",       "mat",    "Vector",
        "Matrix",  "Quaternion", "Transformation", "adjoint",  "func_grad", "config", "DeterministicMode"};
    if (std::optional<EvaluatedValue> type = find_type(name)) {
        return *type;
    }
    if (is_builtin(name) || module_level_names.contains(name)) {
        return ExternalName{std::format("{}.{}", library.path, name)};
    }
    if (const std::optional<Number> constant = find_named_constant(name)) {
        return *constant;
    }
    if (const std::optional<std::string_view> feature = find_unsupported_feature(name)) {
        throw_source_error("wp.{} is not supported: Weft has no {}", name, *feature);
    }
    if (name == "select") {
        throw_source_error("wp.select was removed from Warp; use wp.where(condition, if_true, if_false)");
    }
    std::vector<std::string> candidates = collect_builtin_names();
    candidates.insert(candidates.end(), module_level_names.begin(), module_level_names.end());
    std::ranges::transform(get_warp_types(), std::back_inserter(candidates),
                           [](const auto& entry) { return entry.first; });
    throw_source_error("wp.{} is not a built-in that Weft has{}", name,
                       format_spelling_hint(name, candidates));
}

} // namespace

EvaluatedValue get_external_member(const ExternalName& library, std::string_view name) {
    if (library.path == "warp" || library.path == "warp.types") {
        return get_warp_member(library, name);
    }
    const bool is_deterministic_mode =
        library.name() == "DeterministicMode" &&
        (name == "NOT_GUARANTEED" || name == "RUN_TO_RUN" || name == "GPU_TO_GPU");
    if (library.library() == "warp" && !is_deterministic_mode && name != "DeterministicMode") {
        const std::string_view submodule = std::string_view(library.path).substr(library.path.find('.') + 1);
        throw_source_error("{}.{} is not supported: Weft has no {}", library.path, name,
                           find_unsupported_feature(submodule).value_or(library.path));
    }
    const bool is_math_library = library.path == "math" || library.path == "numpy";
    if (const std::optional<Number> constant = is_math_library ? find_named_constant(name) : std::nullopt) {
        return *constant;
    }
    if (std::optional<EvaluatedValue> type =
            library.path == "numpy" || library.path == "typing" ? find_type(name) : std::nullopt) {
        return *type;
    }
    return ExternalName{std::format("{}.{}", library.path, name)};
}

std::optional<EvaluatedValue> find_predefined(std::string_view name) {
    static const std::map<std::string_view, EvaluatedValue> predefined_values{
        {"True", Number::from_bool(true)},
        {"False", Number::from_bool(false)},
        {"None", None()},
        {"...", None()},
        {"int", TypeName{.type = Scalar::I32}},
        {"float", TypeName{.type = Scalar::F32}}};
    static const std::set<std::string_view> python_builtins{"min", "max", "abs",  "round",
                                                            "pow", "sum", "type", "tuple"};
    if (predefined_values.contains(name)) {
        return predefined_values.at(name);
    }
    if (python_builtins.contains(name)) {
        return ExternalName{std::format("builtins.{}", name)};
    }
    if (const auto type = get_warp_types().find(name); type != get_warp_types().end()) {
        return TypeName{.type = type->second};
    }
    return is_builtin(name) ? std::optional<EvaluatedValue>(ExternalName{std::format("warp.{}", name)})
                            : std::nullopt;
}

std::vector<std::string> collect_builtin_names() {
    std::vector<std::string> names = collect_value_function_names();
    names.insert(names.end(), {"tid", "static"});
    for (const auto* table : {&get_special_forms(), &get_constructors()}) {
        std::ranges::transform(*table, std::back_inserter(names),
                               [](const auto& entry) { return std::string(entry.first); });
    }
    std::ranges::sort(names);
    return names;
}

} // namespace weft::source
