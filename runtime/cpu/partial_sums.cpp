#include "runtime/cpu/partial_sums.hpp"

#include "runtime/cpu/device_state.hpp"

#include <algorithm>
#include <utility>

namespace weft::runtime::cpu {
namespace {

/// Calls `visit` with `memory` as a span of the scalar type of `array`. Integers are visited as unsigned, so
/// that overflow wraps.
template <class Visit>
void visit_scalars(const Storage& array, std::byte* memory, const Visit& visit) {
    const Type type = array.type();
    const auto visit_as = [&]<class T>(T /*zero*/) {
        visit(std::span(reinterpret_cast<T*>(memory), array.size() * type.component_count));
    };
    if (get_scalar_size(type.scalar) == 4) {
        return is_float(type.scalar) ? visit_as(0.0F) : visit_as(std::uint32_t{0});
    }
    return is_float(type.scalar) ? visit_as(0.0) : visit_as(std::uint64_t{0});
}

/// For floats the identity is -0.0, because adding +0.0 would turn -0.0 into +0.0.
template <class T>
constexpr T additive_identity = -T{0};

} // namespace

PartialSums::PartialSums(const Launch& launch, int worker_count) : placements_(worker_count) {
    for (std::size_t k = 0; k < launch.arguments.size(); ++k) {
        Storage* array = launch.arguments[k].array.get();
        for (int worker = 1; worker < worker_count && launch.kernel->usage.arrays[k].has_atomics; ++worker) {
            std::byte* copy =
                copies_
                    .emplace_back(PrivateCopy{array, allocate_aligned(array->size() * array->type().size())})
                    .memory.get();
            visit_scalars(*array, copy,
                          []<class T>(std::span<T> sums) { std::ranges::fill(sums, additive_identity<T>); });
            placements_[worker].private_addresses[array] = reinterpret_cast<std::uintptr_t>(copy);
        }
    }
}

void PartialSums::reduce() const {
    for (const PrivateCopy& private_copy : copies_) {
        visit_scalars(*private_copy.array, private_copy.memory.get(), [&]<class T>(std::span<T> sums) {
            T* total = reinterpret_cast<T*>(private_copy.array->address());
            for (T& sum : sums) {
                *total++ += std::exchange(sum, additive_identity<T>);
            }
        });
    }
}

} // namespace weft::runtime::cpu
