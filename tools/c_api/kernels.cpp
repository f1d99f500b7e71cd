#include "tools/c_api/handles.hpp"

#include <format>

using namespace weft;
using namespace weft::c_api;

namespace {

AnyArgument convert_argument(const weft_argument& argument, const ir::Symbol& parameter) {
    if (const auto* array = cast_handle<weft_array>(argument.handle)) {
        return array->value;
    }
    if (const auto* graph_parameter = cast_handle<weft_parameter>(argument.handle)) {
        return graph_parameter->value;
    }
    if (argument.handle != nullptr || parameter.kind != ir::SymbolKind::Scalar) {
        throw UserError(std::format("{} must be {}", parameter.name,
                                    parameter.rank > 0 ? "an array" : "a value or a parameter"));
    }
    return make_constant(parameter.type, argument.value, argument.bytes, parameter.name);
}

} // namespace

weft_source::weft_source(Source source) : ValueHandle(std::move(source)), names(value.kernel_names()) {
    for (const std::string& name : names) {
        name_pointers.push_back(name.c_str());
    }
}

weft_kernel::weft_kernel(AnyKernel kernel) : ValueHandle(std::move(kernel)) {
    for (const ir::Symbol& parameter : value.parameters()) {
        parameters.push_back(
            {parameter.name.c_str(), type_names.emplace_back(get_warp_type_name(parameter.type)).c_str(),
             static_cast<std::size_t>(parameter.type.size()), parameter.rank, parameter.writable ? 1 : 0});
    }
}

weft_status weft_source_from_file(const char* path, weft_source** source) {
    return catch_errors(
        [&] { create_handle(WEFT_NON_NULL(source), Source::from_file(WEFT_NON_NULL(path))); });
}

weft_status weft_source_from_text(const char* text, const char* name, weft_source** source) {
    return catch_errors([&] {
        create_handle(WEFT_NON_NULL(source),
                      Source::from_text(WEFT_NON_NULL(text), name != nullptr ? name : "<text>"));
    });
}

weft_status weft_source_kernel_names(const weft_source* source, const char* const** names, size_t* count) {
    return catch_errors([&] {
        std::tie(*WEFT_NON_NULL(names), *WEFT_NON_NULL(count)) =
            std::pair(WEFT_HANDLE(source).name_pointers.data(), WEFT_HANDLE(source).names.size());
    });
}

weft_status weft_source_kernel(const weft_source* source, const char* name, weft_kernel** kernel) {
    return catch_errors(
        [&] { create_handle(WEFT_NON_NULL(kernel), WEFT_HANDLE(source).value.kernel(WEFT_NON_NULL(name))); });
}

weft_status weft_type_find(const weft_source* source, const char* name, weft_type** type) {
    return catch_errors([&] {
        const Source scope =
            source != nullptr ? WEFT_HANDLE(source).value : Source::from_text("", "an empty source");
        create_handle(WEFT_NON_NULL(type), scope.type(WEFT_NON_NULL(name)));
    });
}

weft_status weft_kernel_parameters(const weft_kernel* kernel, const weft_parameter_info** parameters,
                                   size_t* count) {
    return catch_errors([&] {
        const std::vector<weft_parameter_info>& parameter_infos = WEFT_HANDLE(kernel).parameters;
        std::tie(*WEFT_NON_NULL(parameters), *WEFT_NON_NULL(count)) =
            std::pair(parameter_infos.data(), parameter_infos.size());
    });
}

weft_status weft_parameter_create(const weft_type* type, weft_parameter** parameter) {
    return catch_errors(
        [&] { create_handle(WEFT_NON_NULL(parameter), AnyParameter(Constant(WEFT_HANDLE(type).value))); });
}

weft_status weft_parameter_set(const weft_parameter* parameter, const void* value, size_t bytes) {
    return catch_errors([&] {
        const AnyParameter& graph_parameter = WEFT_HANDLE(parameter).value;
        graph_parameter.set(make_constant(graph_parameter.get().type(), value, bytes, "the parameter"));
    });
}

weft_status weft_launch(const weft_device* device, const weft_kernel* kernel, int32_t rank,
                        const int64_t* dimensions, const weft_argument* arguments, size_t count) {
    return catch_errors([&] {
        const AnyKernel& any_kernel = WEFT_HANDLE(kernel).value;
        const std::span parameters = any_kernel.parameters();
        // If `count` is wrong, the arguments are not converted, and `launch_any` reports the mismatch.
        std::vector<AnyArgument> values(count);
        for (std::size_t k = 0; k < count && count == parameters.size(); ++k) {
            values[k] = convert_argument(WEFT_NON_NULL(arguments)[k], parameters[k]);
        }
        Domain domain(make_shape(rank, dimensions));
        domain.device = WEFT_HANDLE(device).value;
        launch_any(any_kernel, domain, values);
    });
}
