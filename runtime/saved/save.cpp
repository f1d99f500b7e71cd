#include "runtime/graph/array_map.hpp"
#include "runtime/graph/compiled_graph.hpp"
#include "runtime/saved/kernels.hpp"
#include "runtime/saved/layout.hpp"

#include <weft/runtime/saved_graph.hpp>

#include <unistd.h>

#include <format>
#include <random>

namespace weft {
namespace {

using namespace runtime;
using namespace runtime::saved;

/// Assigns consecutive indices to pointers in order of first insertion.
template <class Pointer>
class IndexMap {
public:
    void add(const Pointer& item) {
        if (item && indices_.try_emplace(item, items_.size()).second) {
            items_.push_back(item);
        }
    }

    bool contains(const Pointer& item) const { return indices_.contains(item); }
    std::size_t operator[](const Pointer& item) const { return indices_.at(item); }
    const std::vector<Pointer>& items() const { return items_; }

private:
    std::map<Pointer, std::size_t> indices_;
    std::vector<Pointer> items_;
};

class GraphWriter {
public:
    explicit GraphWriter(const Recording& recording)
        : recording_(recording), created_(recording.created.begin(), recording.created.end()) {
        for (const Operation& operation : recording.operations) {
            for (const ArrayUse& use : collect_uses(operation)) {
                arrays_.add(use.array->counts);
                arrays_.add(use.array);
            }
        }
        for (const Launch* launch : collect_launches(recording.operations)) {
            kernels_.add(launch->kernel.get());
            std::ranges::for_each(launch->arguments,
                                  [&](const Argument& argument) { parameters_.add(argument.parameter); });
        }
        reject_overlapping_arrays(arrays_.items(), "save");
    }

    std::vector<std::byte> write(const GraphNames& names) && {
        write_kernels(encoder_, kernels_.items());
        encoder_.write_list(parameters_.items(),
                            [&](const auto& cell) { encoder_.write_constant(cell->get()); });
        encoder_.write_list(names.parameters, [&](const auto& entry) {
            write_name(entry.first, parameters_.contains(entry.second.cell()));
            encoder_.write_unsigned(parameters_[entry.second.cell()]);
        });
        encoder_.write_list(names.arrays, [&](const auto& entry) {
            write_name(entry.first, arrays_.contains(entry.second.base()));
            write_reference(entry.second.base(), entry.second.view().get());
        });
        encoder_.write_list(arrays_.items(), [&](const StoragePtr& array) { write_array(array); });
        write_operations(recording_.operations, 0);
        return std::move(encoder_).finish();
    }

private:
    /// A tape writes row arrays and counts in ways that the public API does not allow, so `load_graph` could
    /// not resubmit those operations.
    static void require_loadable(bool condition) {
        if (!condition) {
            throw UserError(
                "cannot save a graph that contains a Tape which resizes rows or uses row arrays in a loop");
        }
    }

    void write_name(const std::string& name, bool is_used) {
        if (!is_used) {
            throw UserError(std::format("cannot save \"{}\": the graph does not use it", name));
        }
        encoder_.write_string(name);
    }

    template <class Kind>
    void write_kind(Kind kind) {
        encoder_.write_unsigned(static_cast<int>(kind));
    }

    void write_optional_array(const StoragePtr& array) {
        encoder_.write_unsigned(array ? arrays_[array] + 1 : 0);
    }

    void write_reference(const StoragePtr& array, const View* view) {
        encoder_.write_unsigned(arrays_[array]);
        encoder_.write_unsigned(view != nullptr ? 1 : 0);
        if (view != nullptr) {
            encoder_.write_type(view->type);
            encoder_.write_signed_list(view->shape);
            encoder_.write_signed_list(view->strides);
            encoder_.write_signed(view->offset);
        }
    }

    void write_array(const StoragePtr& array) {
        write_kind(array->row_registry ? ArrayKind::Counts
                   : array->counts     ? ArrayKind::Row
                                       : ArrayKind::Ordinary);
        encoder_.write_constant(array->fill);
        encoder_.write_signed_list(array->shape);
        write_optional_array(array->counts);
        encoder_.write_unsigned(created_.contains(array) ? 1 : 0);
        if (created_.contains(array) || !array->has_memory()) {
            encoder_.append_bytes(0);
        } else {
            zero_stride_gaps(array).read_bytes(encoder_.append_bytes(array->size() * array->type().size()));
        }
    }

    /// Returns `array` with the bytes between the elements of strided external memory zeroed, because they
    /// may contain unrelated host data.
    static AnyArray zero_stride_gaps(const StoragePtr& array) {
        AnyArray source(array);
        if (!array->wrapped || array->wrapped->elements.is_packed()) {
            return source;
        }
        AnyArray zeroed(source.device(), array->shape, array->fill);
        copy(source.with_view(array->wrapped->elements), zeroed.with_view(array->wrapped->elements));
        return zeroed;
    }

    void write_launch(const Launch& launch) {
        write_kind(OperationKind::Launch);
        encoder_.write_unsigned(kernels_[launch.kernel.get()]);
        write_kind(launch.kind);
        if (launch.kind == Domain::Kind::Grid) {
            encoder_.write_signed_list(launch.dimensions);
        } else {
            require_loadable(launch.counts->row_registry != nullptr);
            encoder_.write_unsigned(arrays_[launch.counts]);
            write_optional_array(launch.mask);
        }
        encoder_.write_list(launch.arguments, [&, parameter = launch.kernel->symbols.begin()](
                                                  const Argument& argument) mutable {
            const bool writes_whole_array = parameter->kind == ir::SymbolKind::Array && parameter->writable;
            ++parameter;
            require_loadable(argument.counts ? argument.counts == argument.array->counts
                                             : !writes_whole_array || !argument.array->counts);
            write_kind(argument.array       ? ArgumentKind::Array
                       : argument.parameter ? ArgumentKind::Parameter
                                            : ArgumentKind::Constant);
            if (argument.array) {
                write_reference(argument.array, argument.view.get());
            } else if (argument.parameter) {
                encoder_.write_unsigned(parameters_[argument.parameter]);
            } else {
                encoder_.write_constant(argument.value);
            }
        });
    }

    void write_operations(const Operations& operations, int depth) {
        Encoder::check_depth(depth);
        encoder_.write_list(operations, [&](const Operation& operation) {
            std::visit(Overloaded{[&](const Launch& launch) { write_launch(launch); },
                                  [&](const Copy& copy) {
                write_kind(OperationKind::Copy);
                encoder_.write_unsigned(arrays_[copy.from]);
                encoder_.write_unsigned(arrays_[copy.to]);
            },
                                  [&](const Fill& fill) {
                require_loadable(!fill.to->row_registry);
                write_kind(OperationKind::Fill);
                encoder_.write_unsigned(arrays_[fill.to]);
                encoder_.write_constant(fill.value);
            },
                                  [&](const Repeat& repeat) {
                write_kind(OperationKind::Repeat);
                encoder_.write_signed(repeat.iteration_count);
                write_optional_array(repeat.condition);
                write_operations(repeat.body, depth + 1);
            },
                                  [](const FusionGroup& /*group*/) {
                throw InternalError("a Recording contains a FusionGroup");
            }},
                       operation);
        });
    }

    const Recording& recording_;
    std::set<StoragePtr> created_;
    IndexMap<const ir::TracedFunction*> kernels_;
    IndexMap<std::shared_ptr<ParameterCell>> parameters_;
    IndexMap<StoragePtr> arrays_;
    Encoder encoder_;
};

} // namespace

std::vector<std::byte> save_graph(const Graph& graph, const GraphNames& names) {
    const DefaultFloatMode mode;
    graph.compiled()->context()->require_not_capturing("save a graph");
    return GraphWriter(graph.compiled()->recording).write(names);
}

void save_graph(const std::filesystem::path& file, const Graph& graph, const GraphNames& names) {
    const std::vector<std::byte> bytes = save_graph(graph, names);
    const std::string temporary_path = std::format("{}.{:08x}.part", file.string(), std::random_device()());
    std::FILE* stream = std::fopen(temporary_path.c_str(), "wbxe");
    const bool is_written = stream != nullptr && std::fwrite(bytes.data(), bytes.size(), 1, stream) == 1 &&
                            std::fflush(stream) == 0 && ::fsync(::fileno(stream)) == 0;
    if (stream == nullptr || std::fclose(stream) != 0 || !is_written ||
        std::rename(temporary_path.c_str(), file.c_str()) != 0) {
        const std::string cause = std::generic_category().message(errno);
        std::remove(temporary_path.c_str());
        throw OutputError(std::format("cannot write {}: {}", file.string(), cause));
    }
}

} // namespace weft
