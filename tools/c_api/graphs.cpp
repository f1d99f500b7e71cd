#include "tools/c_api/handles.hpp"

#include <format>

using namespace weft;
using namespace weft::c_api;

namespace {

GraphNames make_graph_names(std::span<const weft_named> named_handles) {
    GraphNames names;
    for (const auto& [name, handle] : named_handles) {
        const auto* array = cast_handle<weft_array>(handle);
        const auto* parameter = cast_handle<weft_parameter>(handle);
        const std::string key = require_non_null(name, "name");
        if (array == nullptr && parameter == nullptr) {
            throw UserError("the handle named \"" + key + "\" is neither an array nor a parameter");
        }
        if (array != nullptr ? !names.arrays.emplace(key, array->value).second
                             : !names.parameters.emplace(key, parameter->value).second) {
            throw UserError("the name \"" + key + "\" occurs more than once");
        }
    }
    return names;
}

} // namespace

weft_status weft_capture(const weft_device* device, weft_body body, void* user, weft_graph** graph) {
    return catch_errors([&] {
        create_handle(WEFT_NON_NULL(graph),
                      LoadedGraph(WEFT_HANDLE(device).value.capture(wrap_callback(body, user)), {}));
    });
}

weft_status weft_repeat(const weft_device* device, int32_t times, const weft_array* condition, weft_body body,
                        void* user) {
    return catch_errors([&] {
        const Device& target_device = WEFT_HANDLE(device).value;
        condition != nullptr
            ? target_device.repeat_while(WEFT_HANDLE(condition).value, wrap_callback(body, user), times)
            : target_device.repeat(times, wrap_callback(body, user));
    });
}

weft_status weft_graph_replay(const weft_graph* graph, const weft_stream* stream) {
    return catch_errors([&] {
        const Graph& compiled_graph = WEFT_HANDLE(graph).value;
        stream != nullptr ? WEFT_HANDLE(stream).value.replay(compiled_graph) : compiled_graph.replay();
    });
}

weft_status weft_graph_save(const weft_graph* graph, const char* path, const weft_named* names,
                            size_t count) {
    return catch_errors([&] {
        save_graph(WEFT_NON_NULL(path), WEFT_HANDLE(graph).value,
                   make_graph_names(make_span(names, count, "names")));
    });
}

weft_status weft_graph_load(const weft_device* device, const char* path, const weft_named* arrays,
                            size_t count, weft_graph** graph) {
    return catch_errors([&] {
        GraphNames substitutes = make_graph_names(make_span(arrays, count, "arrays"));
        if (!substitutes.parameters.empty()) {
            throw UserError(
                std::format("the argument \"arrays\" contains the parameter \"{}\", but only arrays can be "
                            "substituted; set parameters after loading the graph",
                            substitutes.parameters.begin()->first));
        }
        create_handle(WEFT_NON_NULL(graph), load_graph(WEFT_HANDLE(device).value, WEFT_NON_NULL(path),
                                                       {std::move(substitutes.arrays)}));
    });
}

weft_status weft_graph_array(const weft_graph* graph, const char* name, weft_array** array) {
    return catch_errors(
        [&] { create_handle(WEFT_NON_NULL(array), WEFT_HANDLE(graph).value.array(WEFT_NON_NULL(name))); });
}

weft_status weft_graph_parameter(const weft_graph* graph, const char* name, weft_parameter** parameter) {
    return catch_errors([&] {
        create_handle(WEFT_NON_NULL(parameter), WEFT_HANDLE(graph).value.parameter(WEFT_NON_NULL(name)));
    });
}
