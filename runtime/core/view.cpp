#include "runtime/core/view.hpp"

#include "runtime/core/storage.hpp"

#include <weft/dsl/error.hpp>
#include <weft/dsl/join_text.hpp>

#include <algorithm>
#include <format>
#include <numeric>

namespace weft {

using runtime::get_layout;
using runtime::View;

Shape runtime::compute_packed_strides(Type type, const Shape& shape) {
    Shape strides(shape.size());
    std::exclusive_scan(shape.rbegin(), shape.rend(), strides.rbegin(), std::int64_t{type.size()},
                        std::multiplies());
    return strides;
}

View runtime::get_layout(const AnyArray& array) {
    const std::optional<Storage::Wrapped>& wrapped = array.base()->wrapped;
    return array.view() ? *array.view()
           : wrapped ? wrapped->elements
                     : View{array.type(), array.shape(), compute_packed_strides(array.type(), array.shape())};
}

namespace {

/// Throws `UserError` unless `is_valid`. `view_description` names the requested view of `array`.
void require_valid_view(bool is_valid, const AnyArray& array, const std::string& view_description) {
    if (!is_valid) {
        throw UserError(std::format("array {} has no {}", runtime::describe(array), view_description));
    }
}

/// Returns true if `view` is aligned and within `base`. Computes in floating point, because a saved graph may
/// contain values that overflow 64-bit integers.
bool is_view_in_bounds(const View& view, const runtime::Storage& base) {
    const int alignment = view.type.alignment();
    bool is_valid = !view.shape.empty() && view.shape.size() <= max_rank &&
                    view.strides.size() == view.shape.size() && view.offset % alignment == 0 &&
                    base.type().alignment() % alignment == 0;
    double count = 1;
    double span = 1;
    auto low = static_cast<double>(view.offset);
    double high = low + view.type.size();
    for (std::size_t d = 0; is_valid && d < view.shape.size(); ++d) {
        const auto extent = static_cast<double>(view.shape[d]);
        is_valid = extent >= 0 && extent <= runtime::max_elements && view.strides[d] % alignment == 0;
        count *= extent;
        span *= std::max(extent, 1.0);
        (view.strides[d] < 0 ? low : high) += (extent - 1) * static_cast<double>(view.strides[d]);
    }
    return is_valid && span * view.type.size() <= 0x1p60 && count <= runtime::max_elements &&
           (count == 0 || (low >= 0 && high <= base.bytes()));
}

void require_dimension(const AnyArray& array, int dimension) {
    require_valid_view(dimension >= 0 && dimension < std::ssize(array.shape()), array,
                       std::format("dimension {}", dimension));
}

} // namespace

std::int64_t View::size() const {
    return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies());
}

bool View::is_packed() const {
    std::int64_t stride = type.size();
    for (std::size_t d = shape.size(); d-- > 0; stride *= shape[d]) {
        if (strides[d] != stride) {
            return false;
        }
    }
    const int scalar_count_per_element = type.size() / type.alignment();
    const int access_bytes = scalar_count_per_element == 2 || scalar_count_per_element == 4
                                 ? std::min(type.size(), max_access_bytes)
                                 : 1;
    return offset % type.size() == 0 && misalignment % access_bytes == 0;
}

std::pair<std::int64_t, std::int64_t> View::get_byte_range() const {
    std::int64_t low = offset;
    std::int64_t high = offset + type.size();
    for (std::size_t d = 0; d < shape.size(); ++d) {
        (strides[d] < 0 ? low : high) += (shape[d] - 1) * strides[d];
    }
    return {low, high};
}

std::string runtime::describe(const AnyArray& array) {
    return std::format("{}[{}]", to_string(array.type()), join_text(array.shape(), ", "));
}

AnyArray AnyArray::with_view(View view) const {
    if (!is_view_in_bounds(view, *base())) {
        throw UserError(std::format(
            "view with shape [{}], strides [{}] and offset {} is misaligned or out of bounds for array {}",
            join_text(view.shape, ", "), join_text(view.strides, ", "), view.offset,
            runtime::describe(*base())));
    }
    if (!view.is_packed() && base()->bytes() / view.type.alignment() > runtime::max_elements) {
        throw UserError(std::format("array {} is too large for a strided view: the maximum is {} components",
                                    runtime::describe(*base()), runtime::max_elements));
    }
    AnyArray result = *this;
    result.view_ = std::make_shared<const View>(std::move(view));
    return result;
}

AnyArray AnyArray::slice(int dimension, std::int64_t start, std::int64_t stop, std::int64_t step) const {
    require_dimension(*this, dimension);
    View view = get_layout(*this);
    const std::int64_t extent = view.shape[dimension];
    const bool is_in_bounds = step > 0 ? 0 <= start && start <= stop && stop <= extent
                                       : -1 <= stop && stop <= start && start < extent;
    require_valid_view(
        is_in_bounds && step != 0 && step >= -runtime::max_elements && step <= runtime::max_elements, *this,
        std::format("slice from {} to {} in steps of {} along dimension {}", start, stop, step, dimension));
    const std::int64_t count = (std::abs(stop - start) + std::abs(step) - 1) / std::abs(step);
    view.shape[dimension] = count;
    view.offset += count > 0 ? start * view.strides[dimension] : 0;
    view.strides[dimension] *= count > 1 ? step : 1;
    return with_view(std::move(view));
}

AnyArray AnyArray::at(int dimension, std::int64_t index) const {
    require_dimension(*this, dimension);
    require_valid_view(shape().size() > 1 && index >= 0 && index < shape()[dimension], *this,
                       std::format("subarray at index {} of dimension {}", index, dimension));
    View view = get_layout(*this);
    view.offset += index * view.strides[dimension];
    view.shape.erase(view.shape.begin() + dimension);
    view.strides.erase(view.strides.begin() + dimension);
    return with_view(std::move(view));
}

AnyArray AnyArray::transposed(int first, int second) const {
    require_dimension(*this, first);
    require_dimension(*this, second);
    View view = get_layout(*this);
    std::swap(view.shape[first], view.shape[second]);
    std::swap(view.strides[first], view.strides[second]);
    return with_view(std::move(view));
}

AnyArray AnyArray::component(int index) const {
    require_valid_view(index >= 0 && index < type().component_count, *this,
                       std::format("component {}", index));
    View view = get_layout(*this);
    view.type = type().get_component_layout(index).scalar;
    view.offset += type().get_component_layout(index).offset;
    return with_view(std::move(view));
}

bool AnyArray::overlaps(const AnyArray& other) const {
    return base()->overlaps(*other.base());
}

bool AnyArray::is_contiguous() const {
    View view = get_layout(*this);
    view.offset = view.misalignment = 0;
    return view.is_packed() || view.size() == 0;
}

AnyArray AnyArray::reshaped(const Shape& shape, std::optional<Type> type) const {
    View view = get_layout(*this);
    const runtime::Storage requested(base()->context, shape, Constant(type.value_or(view.type)));
    const bool has_same_scalar_type =
        requested.type() == view.type ||
        (requested.type().kind != TypeKind::Struct && view.type.kind != TypeKind::Struct &&
         requested.type().scalar == view.type.scalar);
    require_valid_view(is_contiguous() && has_same_scalar_type &&
                           requested.size() * requested.type().size() == size() * view.type.size(),
                       *this, "contiguous view as " + describe(requested));
    return with_view({requested.type(), shape, runtime::compute_packed_strides(requested.type(), shape),
                      view.offset, view.misalignment});
}

AnyArray AnyArray::field(std::string_view name) const {
    const std::span fields =
        type().kind == TypeKind::Struct ? type().record->fields : std::span<const Field>();
    const auto found = std::ranges::find(fields, name, &Field::name);
    require_valid_view(found != fields.end(), *this, std::format("field \"{}\"", name));
    View view = get_layout(*this);
    view.type = found->type;
    view.offset += found->offset;
    return with_view(std::move(view));
}

} // namespace weft
