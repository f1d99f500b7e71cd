#include "runtime/api/dlpack_abi.hpp"
#include "runtime/core/view.hpp"

#include <weft/dsl/error.hpp>
#include <weft/dsl/join_text.hpp>
#include <weft/runtime/dlpack.hpp>

#include <algorithm>
#include <format>

namespace weft {
namespace {

constexpr DLPackVersion dlpack_version{1, 0};
constexpr std::uint8_t bool_code = 6; // `kDLBool`, which headers before DLPack 0.8 lack.

DLDataType to_dlpack_type(Scalar scalar) {
    const auto code = scalar == Scalar::Bool ? bool_code
                                             : static_cast<std::uint8_t>(is_float(scalar)    ? kDLFloat
                                                                         : is_signed(scalar) ? kDLInt
                                                                                             : kDLUInt);
    return {code, static_cast<std::uint8_t>(8 * get_scalar_size(scalar)), 1};
}

Scalar from_dlpack_type(DLDataType actual) {
    for (int k = 0; k < scalar_count; ++k) {
        const DLDataType candidate = to_dlpack_type(static_cast<Scalar>(k));
        if (candidate.code == actual.code && candidate.bits == actual.bits && actual.lanes == 1) {
            return static_cast<Scalar>(k);
        }
    }
    throw UserError(std::format("unsupported DLPack data type: code {}, {} bits and {} lanes", actual.code,
                                actual.bits, actual.lanes));
}

DLDevice to_dlpack_device(const Device& device) {
    const std::string name = device.name();
    return name == "cpu" ? DLDevice{kDLCPU, 0}
                         : DLDevice{kDLCUDA, std::stoi(name.substr(name.find(':') + 1))};
}

void check_tensor_device(const Device& device, DLDevice actual) {
    const DLDevice expected = to_dlpack_device(device);
    const bool is_accessible =
        expected.device_type == kDLCPU
            ? actual.device_type == kDLCPU || actual.device_type == kDLCUDAHost
            : actual.device_type == kDLCUDAManaged || // Managed memory always has `device_id` 0.
                  (actual.device_type == kDLCUDA && actual.device_id == expected.device_id);
    if (!is_accessible) {
        throw UserError(std::format("the tensor is not on {}: it has DLPack device_type {} and device_id {}",
                                    device.name(), static_cast<int>(actual.device_type), actual.device_id));
    }
}

/// Describes `tensor` as an array of `scalar`, with strides in bytes.
ArrayMemory get_tensor_memory(const DLTensor& tensor, Scalar scalar) {
    constexpr int max_tensor_rank = max_rank + 2;
    if (tensor.ndim < 0 || tensor.ndim > max_tensor_rank) {
        throw UserError(
            std::format("tensor.ndim must be from 0 to {}, not {}", max_tensor_rank, tensor.ndim));
    }
    ArrayMemory memory{static_cast<std::byte*>(tensor.data) + tensor.byte_offset,
                       {tensor.shape, tensor.shape + tensor.ndim}};
    for (int d = 0; tensor.strides != nullptr && d < tensor.ndim; ++d) {
        // Clamping prevents overflow. `wrap` rejects a clamped stride unless its dimension has extent 1.
        memory.strides.push_back(std::clamp<std::int64_t>(tensor.strides[d], INT64_MIN / 8, INT64_MAX / 8) *
                                 get_scalar_size(scalar));
    }
    return memory;
}

void fold_component_dimensions(ArrayMemory& memory, Type type) {
    const Shape trailing_shape = get_component_shape(type);
    const Shape trailing_strides = runtime::compute_packed_strides(type.scalar, trailing_shape);
    const auto rank = std::ssize(memory.shape) - std::ssize(trailing_shape);
    bool matches_type = rank >= 0;
    for (std::size_t d = 0; matches_type && d < trailing_shape.size(); ++d) {
        matches_type = memory.shape[rank + d] == trailing_shape[d] &&
                       (memory.strides.empty() || trailing_shape[d] == 1 ||
                        memory.strides[rank + d] == trailing_strides[d]);
    }
    if (!matches_type) {
        throw UserError(std::format(
            "cannot import a tensor of shape [{}] as {}: its trailing dimensions must be [{}] and packed",
            join_text(memory.shape, ", "), to_string(type), join_text(trailing_shape, ", ")));
    }
    memory.shape.resize(rank);
    memory.strides.resize(memory.strides.empty() ? 0 : rank);
    if (rank == 0) {
        memory.shape = {1};
    }
}

/// A `DLManagedTensor` or `DLManagedTensorVersioned`, with the memory and the layout that it points to.
template <class Managed>
struct ExportedTensor {
    explicit ExportedTensor(const AnyArray& array) : memory(array.memory()) {
        const Type type = array.type();
        if (type.kind == TypeKind::Struct) {
            throw UserError(std::format("DLPack has no structs; export the fields of {}", to_string(type)));
        }
        const Shape trailing_shape = get_component_shape(type);
        memory.shape.append_range(trailing_shape);
        memory.strides.append_range(runtime::compute_packed_strides(type.scalar, trailing_shape));
        std::ranges::for_each(memory.strides,
                              [&](std::int64_t& stride) { stride /= get_scalar_size(type.scalar); });
        tensor.dl_tensor = {memory.data,
                            to_dlpack_device(array.device()),
                            static_cast<int>(memory.shape.size()),
                            to_dlpack_type(type.scalar),
                            memory.shape.data(),
                            memory.strides.data(),
                            0};
        tensor.manager_ctx = this;
        tensor.deleter = [](Managed* self) { delete static_cast<ExportedTensor*>(self->manager_ctx); };
    }

    ArrayMemory memory;
    Managed tensor{};
};

template <class Managed>
AnyArray import_tensor(const Device& device, Managed* tensor, std::optional<Type> type) {
    if (tensor == nullptr) {
        throw UserError("from_dlpack: tensor is null");
    }
    bool is_read_only = false;
    if constexpr (std::same_as<Managed, DLManagedTensorVersioned>) {
        // The major version determines the layout of the other fields.
        if (tensor->version.major != dlpack_version.major) {
            throw UserError(std::format("unsupported DLPack version {}.{}: expected major version {}",
                                        tensor->version.major, tensor->version.minor, dlpack_version.major));
        }
        is_read_only = (tensor->flags & DLPACK_FLAG_BITMASK_READ_ONLY) != 0;
    }
    check_tensor_device(device, tensor->dl_tensor.device);
    const Scalar scalar = from_dlpack_type(tensor->dl_tensor.dtype);
    if (type && (type->kind == TypeKind::Struct || type->scalar != scalar)) {
        throw UserError(
            std::format("cannot import a tensor of {} as {}", to_string(scalar), to_string(*type)));
    }
    ArrayMemory memory = get_tensor_memory(tensor->dl_tensor, scalar);
    fold_component_dimensions(memory, type.value_or(scalar));
    memory.read_only = is_read_only;

    const auto release = [](Managed* owned_tensor) {
        if (owned_tensor->deleter != nullptr) {
            owned_tensor->deleter(owned_tensor);
        }
    };
    const auto tensor_owner = std::make_shared<std::unique_ptr<Managed, decltype(release)>>();
    memory.owner = tensor_owner;
    AnyArray array = AnyArray::wrap(device, type.value_or(scalar), std::move(memory));
    tensor_owner->reset(tensor);
    return array;
}

} // namespace

DLManagedTensorVersioned* to_dlpack_versioned(const AnyArray& array, const std::optional<Stream>& consumer) {
    auto exported = std::make_unique<ExportedTensor<DLManagedTensorVersioned>>(array);
    exported->tensor.version = dlpack_version;
    exported->tensor.flags = exported->memory.read_only ? DLPACK_FLAG_BITMASK_READ_ONLY : 0;
    if (consumer) {
        consumer->wait(Stream::default_of(array.device()).record());
    } else {
        array.device().synchronize();
    }
    return &exported.release()->tensor;
}

DLManagedTensor* to_dlpack(const AnyArray& array) {
    auto exported = std::make_unique<ExportedTensor<DLManagedTensor>>(array);
    if (exported->memory.read_only) {
        throw UserError(
            std::format("cannot export read-only array {}: DLManagedTensor has no read-only flag; "
                        "export a DLManagedTensorVersioned",
                        runtime::describe(array)));
    }
    array.device().synchronize();
    return &exported.release()->tensor;
}

AnyArray from_dlpack(const Device& device, DLManagedTensorVersioned* tensor, std::optional<Type> type) {
    return import_tensor(device, tensor, type);
}

AnyArray from_dlpack(const Device& device, DLManagedTensor* tensor, std::optional<Type> type) {
    return import_tensor(device, tensor, type);
}

} // namespace weft
