// Loading resubmits the saved operations through the public API, which validates them like any user input.

#include "runtime/graph/compiled_graph.hpp"
#include "runtime/saved/kernels.hpp"
#include "runtime/saved/layout.hpp"

#include <weft/dsl/input_file.hpp>
#include <weft/runtime/memory.hpp>
#include <weft/runtime/saved_graph.hpp>

#include <algorithm>
#include <format>
#include <utility>

namespace weft {
namespace {

using namespace runtime;
using namespace runtime::saved;

template <class Mapped>
const Mapped& find_by_name(const std::map<std::string, Mapped>& items, const std::string& name,
                           const char* kind_name) {
    if (!items.contains(name)) {
        std::string available_names;
        for (const auto& entry : items) {
            available_names += std::format("{}\"{}\"", available_names.empty() ? "" : ", ", entry.first);
        }
        throw UserError(std::format("the graph has no {} \"{}\"; available names: {}", kind_name, name,
                                    available_names.empty() ? "none" : available_names));
    }
    return items.at(name);
}

class GraphReader {
public:
    GraphReader(const Device& device, std::span<const std::byte> saved) : device_(device), decoder_(saved) {}

    LoadedGraph read(const LoadOptions& options) && {
        kernels_ = read_kernels(decoder_);
        parameters_ = decoder_.read_list([&] { return AnyParameter(decoder_.read_constant()); });
        GraphNames names;
        for (std::uint64_t count = decoder_.read_unsigned(); count > 0; --count) {
            const std::string name(decoder_.read_string());
            names.parameters.emplace(name, parameters_[decoder_.read_index(parameters_.size())]);
        }
        std::map<std::string, ArrayReference> references_by_name;
        for (std::uint64_t count = decoder_.read_unsigned(); count > 0; --count) {
            const std::string name(decoder_.read_string());
            references_by_name.emplace(name, read_reference());
        }
        read_arrays(references_by_name, options.arrays);
        for (const auto& [name, reference] : references_by_name) {
            names.arrays.emplace(name, resolve_reference(reference));
        }
        const auto submit_all = [&] {
            device_.context()->recording()->created = std::move(created_);
            submit_operations(0);
            decoder_.finish();
            arrays_.clear(); // Releasing the handles makes the unnamed arrays local to the graph.
        };
        return {device_.capture(submit_all, options.graph), std::move(names)};
    }

private:
    struct ArrayReference {
        std::size_t array = 0;
        std::optional<View> view;
    };

    template <class Kind>
    Kind read_kind() {
        return static_cast<Kind>(decoder_.read_index(static_cast<int>(Kind::End)));
    }

    ArrayReference read_reference() {
        ArrayReference reference{decoder_.read_unsigned()};
        if (decoder_.read_flag()) {
            reference.view = View{decoder_.read_type(), decoder_.read_signed_list(),
                                  decoder_.read_signed_list(), decoder_.read_signed()};
        }
        return reference;
    }

    AnyArray resolve_reference(const ArrayReference& reference) const {
        Decoder::require(reference.array < arrays_.size(), "array index {} is out of range for {} arrays",
                         reference.array, arrays_.size());
        const AnyArray& array = arrays_[reference.array];
        if (!reference.view) {
            return array;
        }
        View view = *reference.view;
        view.misalignment = get_layout(array).misalignment;
        return array.with_view(std::move(view));
    }

    const AnyArray& read_array_index() { return arrays_[decoder_.read_index(arrays_.size())]; }

    std::optional<AnyArray> read_optional_array() {
        const int one_based_index = decoder_.read_index(arrays_.size() + 1);
        return one_based_index > 0 ? std::optional(arrays_[one_based_index - 1]) : std::nullopt;
    }

    AnyArray make_array(ArrayKind kind, const Constant& fill, const Shape& shape,
                        const std::optional<AnyArray>& counts) const {
        Decoder::require(!shape.empty() && counts.has_value() == (kind == ArrayKind::Row),
                         "array {} has rank 0, or a counts reference that does not match its kind",
                         arrays_.size());
        AnyArray array =
            kind == ArrayKind::Counts
                ? AnyArray(Rows(device_, shape[0], static_cast<int>(fill.bits(0))).counts())
            : kind == ArrayKind::Row
                ? Rows(*counts).make_array(fill, shape.size() == 3 ? std::optional(shape[1]) : std::nullopt)
                : AnyArray(device_, shape, fill);
        Decoder::require(array.shape() == shape && array.type() == fill.type(),
                         "the shape or type of array {} does not match its Rows", arrays_.size());
        return array;
    }

    static void set_contents(const AnyArray& array, std::span<const std::byte> contents) {
        array.base()->require_size(contents.size());
        if (!array.base()->row_registry) {
            return array.base()->upload(contents);
        }
        std::vector<int> counts(array.size());
        std::memcpy(counts.data(), contents.data(), contents.size());
        Rows(array).set_counts(counts);
    }

    static void check_substitute(const std::string& name, const AnyArray& saved, const AnyArray& substitute) {
        const auto is_replaceable = [](const AnyArray& array) {
            return !array.view() && !array.base()->counts && !array.base()->row_registry;
        };
        if (!is_replaceable(saved) || !is_replaceable(substitute) ||
            !are_layout_compatible(saved.type(), substitute.type()) || saved.shape() != substitute.shape()) {
            throw UserError(std::format("array {} cannot replace \"{}\", which is {}; the types and shapes "
                                        "must match, and neither may be a view or a row array",
                                        describe(substitute), name, describe(saved)));
        }
    }

    void read_arrays(const std::map<std::string, ArrayReference>& references_by_name,
                     const std::map<std::string, AnyArray>& substitutes) {
        std::map<std::size_t, std::string> replaced_names;
        for (const auto& [name, array] : substitutes) {
            replaced_names.emplace(find_by_name(references_by_name, name, "array").array, name);
        }
        for (std::uint64_t count = decoder_.read_unsigned(); count > 0; --count) {
            const auto kind = read_kind<ArrayKind>();
            const Constant fill = decoder_.read_constant();
            const Shape shape = decoder_.read_signed_list();
            const std::optional<AnyArray> counts = read_optional_array();
            const bool is_reset_on_replay = decoder_.read_flag();
            const std::span contents = decoder_.read_bytes();
            const auto substitute = replaced_names.find(arrays_.size());
            AnyArray& array = arrays_.emplace_back(make_array(kind, fill, shape, counts));
            if (substitute != replaced_names.end()) {
                const std::string& name = substitute->second;
                check_substitute(name, resolve_reference(references_by_name.at(name)), substitutes.at(name));
                array = substitutes.at(name);
                if (is_reset_on_replay) {
                    pending_resets_.emplace_back(array, fill);
                }
            } else if (is_reset_on_replay) {
                created_.push_back(array.base());
            } else if (!contents.empty()) {
                set_contents(array, contents);
            }
        }
    }

    Domain read_domain() {
        const auto kind =
            static_cast<Domain::Kind>(decoder_.read_index(static_cast<int>(Domain::Kind::EachElement) + 1));
        if (kind == Domain::Kind::Grid) {
            return decoder_.read_signed_list();
        }
        const Rows rows(read_array_index());
        const std::optional<AnyArray> mask = read_optional_array();
        return {kind, rows, mask ? RowMask(DeviceArray<bool>(*mask)) : RowMask()};
    }

    AnyArgument read_argument() {
        switch (read_kind<ArgumentKind>()) {
            case ArgumentKind::Constant: return decoder_.read_constant();
            case ArgumentKind::Parameter: return parameters_[decoder_.read_index(parameters_.size())];
            default: return resolve_reference(read_reference());
        }
    }

    void submit_operation(int depth) {
        const auto kind = read_kind<OperationKind>();
        if (kind == OperationKind::Launch) {
            const AnyKernel& kernel = kernels_[decoder_.read_index(kernels_.size())];
            const Domain domain = read_domain().on(device_);
            launch_any(kernel, domain, decoder_.read_list([&] { return read_argument(); }));
        } else if (kind == OperationKind::Repeat) {
            const auto iteration_count = static_cast<int>(decoder_.read_signed(1, INT32_MAX));
            const std::optional<AnyArray> condition = read_optional_array();
            const auto body = [&] { submit_operations(depth + 1); };
            condition ? device_.repeat_while(*condition, body, iteration_count)
                      : device_.repeat(iteration_count, body);
        } else {
            const AnyArray& first = read_array_index();
            kind == OperationKind::Copy ? copy(first, read_array_index())
                                        : fill(first, decoder_.read_constant());
        }
    }

    void submit_operations(int depth) {
        Decoder::check_depth(depth);
        for (const auto& [array, value] : std::exchange(pending_resets_, {})) {
            fill(array, value);
        }
        for (std::uint64_t count = decoder_.read_unsigned(); count > 0; --count) {
            submit_operation(depth);
        }
    }

    const Device& device_;
    Decoder decoder_;
    std::vector<AnyKernel> kernels_;
    std::vector<AnyParameter> parameters_;
    std::vector<AnyArray> arrays_;
    std::vector<StoragePtr> created_;
    /// Replacement arrays that each replay must reset, with their fill values.
    std::vector<std::pair<AnyArray, Constant>> pending_resets_;
};

} // namespace

const AnyArray& LoadedGraph::array(const std::string& name) const {
    return find_by_name(names_.arrays, name, "array");
}

const AnyParameter& LoadedGraph::parameter(const std::string& name) const {
    return find_by_name(names_.parameters, name, "parameter");
}

LoadedGraph load_graph(const Device& device, std::span<const std::byte> saved, const LoadOptions& options) {
    const DefaultFloatMode mode;
    device.context()->require_not_capturing("load a graph");
    return GraphReader(device, saved).read(options);
}

LoadedGraph load_graph(const Device& device, const std::filesystem::path& file, const LoadOptions& options) {
    std::ifstream stream = open_input(file);
    const auto size = static_cast<std::int64_t>(std::filesystem::file_size(file));
    if (size > get_available_host_memory()) {
        throw OutOfMemory(std::format("cannot read {}: its size ({}) exceeds the available host memory",
                                      file.string(), format_bytes(static_cast<double>(size))));
    }
    std::vector<std::byte> bytes(size);
    stream.read(reinterpret_cast<char*>(bytes.data()), size);
    try {
        return load_graph(device, bytes, options);
    } catch (const OutOfMemory&) {
        throw;
    } catch (const UserError& error) {
        throw UserError(std::format("{}: {}", file.string(), error.what()));
    }
}

} // namespace weft
