#include "runtime/graph/builtin_kernels.hpp"

namespace weft::runtime {
namespace {

using dynamic::ArrayRef;
using dynamic::ElementRef;
using dynamic::Value;
using ir::SymbolKind;
using Indices = std::vector<Value>;

/// `Body` emits the code for one element. `Trace` declares the parameters that follow `array` and returns the
/// `Body`.
using Body = std::function<void(const ArrayRef& array, const Indices& indices)>;
using Trace = Body (*)(const ir::Symbol& array);

Value add_scalar_parameter(Type type) {
    return dynamic::load_argument(dynamic::add_parameter({.type = type}));
}

void visit_elements(const ArrayRef& array, const Body& body) {
    const int rank = array.declaration().rank;
    if (array.declaration().kind == SymbolKind::Array) {
        Indices indices;
        for (int d = 0; d < rank; ++d) {
            indices.push_back(dynamic::get_thread_index(d, rank));
        }
        body(array, indices);
    } else if (rank < 2) {
        body(array, rank == 0 ? Indices{} : Indices{dynamic::get_element_index()});
    } else {
        dynamic::for_range(0, array.extent(0),
                           [&](const Value& layer) { body(array, {layer, dynamic::get_element_index()}); });
    }
}

const AnyKernel& get_elementwise_kernel(Type type, int rank, Domain::Kind launch_kind, const char* name,
                                        Trace trace) {
    const SymbolKind kind = launch_kind == Domain::Kind::Grid ? SymbolKind::Array
                            : rank == 0                       ? SymbolKind::PerRow
                                                              : SymbolKind::Row;
    return dynamic::get_or_create_kernel(name, {{type}, {static_cast<int>(kind), rank}}, [=] {
        const ArrayRef array(dynamic::add_parameter({{}, kind, type, rank, true}));
        visit_elements(array, trace({{}, kind, type, rank}));
    });
}

const AnyKernel& get_padding_kernel(Type type, int rank) {
    return get_elementwise_kernel(type, rank, Domain::Kind::EachElement, "restore_padding(rows, fill, count)",
                                  [](const ir::Symbol& rows) -> Body {
        const Value fill = add_scalar_parameter(rows.type);
        const Value count =
            ElementRef(ArrayRef(dynamic::add_parameter({{}, SymbolKind::PerRow, Scalar::I32})), {}, {})
                .load();
        return [=](const ArrayRef& row, const Indices& indices) {
            dynamic::emit_if(indices.back() >= count, [&] { ElementRef(row, indices, {}).store(fill); });
        };
    });
}

} // namespace

const AnyKernel& get_copy_kernel(Type type, int rank, Domain::Kind kind) {
    return get_elementwise_kernel(type, rank, kind, "copy(to, from)",
                                  [](const ir::Symbol& array_symbol) -> Body {
        return [from = ArrayRef(dynamic::add_parameter(array_symbol))](const ArrayRef& to,
                                                                       const Indices& indices) {
            ElementRef(to, indices, {}).store(ElementRef(from, indices, {}).load());
        };
    });
}

const AnyKernel& get_fill_kernel(Type type, int rank, Domain::Kind kind) {
    return get_elementwise_kernel(type, rank, kind, "fill(to, value)",
                                  [](const ir::Symbol& array_symbol) -> Body {
        return [value = add_scalar_parameter(array_symbol.type)](const ArrayRef& to, const Indices& indices) {
            ElementRef(to, indices, {}).store(value);
        };
    });
}

Launch make_padding_launch(const StoragePtr& array, const StoragePtr& mask) {
    const StoragePtr& full_counts = array->counts->row_registry->full_counts();
    return {.kernel = get_padding_kernel(array->type(), static_cast<int>(array->shape.size()) - 1).ir(),
            .kind = Domain::Kind::EachElement,
            .dimensions = {array->shape.front(), array->shape.back()},
            .counts = full_counts,
            .mask = mask,
            .arguments = {{.array = array, .counts = full_counts},
                          {.value = array->fill},
                          {.array = array->counts}},
            .implicit = true};
}

} // namespace weft::runtime
