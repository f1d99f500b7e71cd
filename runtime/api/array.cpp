#include "runtime/core/context.hpp"
#include "runtime/graph/builtin_kernels.hpp"
#include "runtime/graph/compiled_graph.hpp"

#include <weft/runtime/array.hpp>

#include <format>

namespace weft {

using runtime::StoragePtr;

AnyArray::AnyArray(const StoragePtr& storage) : user_handle_(storage->acquire_user_handle(storage)) {}

AnyArray::AnyArray(const Device& device, const Shape& shape, const Constant& fill)
    : AnyArray(runtime::make_storage(device, shape, fill)) {}

AnyArray::AnyArray(const Device& device, const Shape& shape, Type type, std::span<const std::byte> contents)
    : AnyArray(runtime::make_storage(device, shape, Constant(type), runtime::Initialization::Upload)) {
    storage()->upload(contents);
}

const StoragePtr& AnyArray::storage() const {
    if (view_) {
        throw UserError(std::format("view {} cannot be a Row or PerRow argument, a row mask or a stream "
                                    "operand; copy it to a new array",
                                    runtime::describe(*this)));
    }
    return base();
}

Device AnyArray::device() const {
    return Device(base()->context);
}

Type AnyArray::type() const {
    return view_ ? view_->type : base()->type();
}

const Shape& AnyArray::shape() const {
    return view_ ? view_->shape : base()->shape;
}

std::int64_t AnyArray::size() const {
    return view_ ? view_->size() : base()->size();
}

void AnyArray::require_type(Type expected_type, int rank) const {
    if (!are_layout_compatible(type(), expected_type) || std::ssize(shape()) != rank) {
        throw UserError(std::format("expected an array of {} with rank {}, got {}", to_string(expected_type),
                                    rank, runtime::describe(*this)));
    }
}

void AnyArray::write_bytes(std::span<const std::byte> from) const {
    base()->context->require_not_capturing("write an array from the host");
    const DefaultFloatMode mode;
    if (view_) {
        return copy(AnyArray(device(), shape(), type(), from), *this);
    }
    storage()->require_writable();
    storage()->upload(from);
    if (storage()->counts) {
        runtime::submit(storage()->context, runtime::make_padding_launch(storage(), nullptr));
    }
}

void AnyArray::require_range(std::int64_t first, std::int64_t count) const {
    base()->require_addressable();
    if (first < 0 || count < 0 || count > size() - first) {
        throw UserError(
            std::format("cannot read {} elements from index {} of array {}: the range is out of bounds",
                        count, first, runtime::describe(*this)));
    }
}

void AnyArray::read_bytes(std::span<std::byte> to, std::int64_t first) const {
    runtime::Context& context = *base()->context;
    context.require_not_capturing("read an array from the host");
    const DefaultFloatMode mode;
    if (view_) {
        const AnyArray packed(device(), shape(), Constant(type()));
        copy(*this, packed);
        return packed.read_bytes(to, first);
    }
    require_range(first, (std::ssize(to) + type().size() - 1) / type().size());
    device().synchronize();
    context.backend().default_queue()->download(to, storage()->address() + (first * type().size()));
    context.backend().wait_until_idle();
}

} // namespace weft
