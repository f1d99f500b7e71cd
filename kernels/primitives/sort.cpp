// A least-significant-digit radix sort. On the CPU, each thread builds the digit histogram of a chunk of
// keys, a scan converts the counts to offsets, and each thread scatters its chunk in order. The GPU passes
// are in sort_tiles.cpp. The result of a stable sort is unique, so both give the same output.

#include "kernels/primitives/sort_pass.hpp"

#include <weft/dsl/integers.hpp>

#include <algorithm>
#include <bit>

namespace weft {
namespace {

using namespace primitives;

/// Allocates one histogram per tile or chunk. 2,048 counters and their output streams fit in a core's cache.
DeviceArray<int, 2> make_counters(const AnyArray& keys) {
    const std::int64_t size = keys.size();
    if (is_gpu(keys.device())) {
        return {keys.device(), {ceil_div(size, sort_tile_size), 1 << max_tile_digit_bits}};
    }
    return {keys.device(),
            {std::clamp<std::int64_t>(size / 16'384, 1, keys.device().threads()), size > 4096 ? 2048 : 256}};
}

/// The leading parameters of the histogram and scatter kernels.
class ChunkKeys {
public:
    explicit ChunkKeys(Scalar key) : keys(key, false), counters(Scalar::I32, true, 2) {}

    /// Traces `visit(i, key, counter)` for each key of the thread's chunk.
    template <class Visit>
    void for_each_key(const Visit& visit) const {
        const auto get_chunk_start = [&](const Value& index) {
            return convert(convert(index, Scalar::I64) * convert(keys.size(), Scalar::I64) /
                               convert(counters.size(0), Scalar::I64),
                           Scalar::I32);
        };
        dynamic::for_range(get_chunk_start(chunk), get_chunk_start(chunk + 1), [&](const Value& i) {
            const Value key = keys[i];
            visit(i, key, counters.at({chunk, extract_digit(key, shift, radix)}));
        });
    }

    ArrayParameter keys;
    ArrayParameter counters;
    Value shift = add_value_parameter(Scalar::I32);
    Value radix = add_value_parameter(Scalar::I32);
    Value chunk = dynamic::get_thread_index(0, 1);
};

AnyKernel get_chunk_histogram_kernel(Scalar key) {
    return dynamic::get_or_create_kernel("sort_count(keys, counters, shift, radix)", {{key}}, [=] {
        ChunkKeys(key).for_each_key(
            [](const Value& /*i*/, const Value& /*key*/, const dynamic::ElementRef& counter) {
            counter.store(counter.load() + 1);
        });
    });
}

AnyKernel get_chunk_scatter_kernel(Scalar key, Type value) {
    return dynamic::get_or_create_kernel(
        "sort_scatter_chunks(keys, counters, shift, radix, values, sorted_keys, sorted_values)",
        {{key, value}}, [=] {
        const ChunkKeys chunk_keys(key);
        const ArrayParameter values(value, false);
        const ArrayParameter sorted_keys(key, true);
        const ArrayParameter sorted_values(value, true);
        chunk_keys.for_each_key(
            [&](const Value& i, const Value& source_key, const dynamic::ElementRef& counter) {
            const Value offset = counter.load();
            counter.store(offset + 1);
            sorted_keys.at({offset}).store(source_key);
            sorted_values.at({offset}).store(values[i]);
        });
    });
}

const Kernel digit_totals_kernel{"sort_totals(counters, totals)",
                                 [](Array<const int, 2> counters, Array<int> totals) {
    Int total = 0;
    for (const Int chunk : range(counters.extent(0))) {
        total += counters(chunk, tid());
    }
    totals[tid()] = total;
}};

const Kernel chunk_offsets_kernel{"sort_offsets(starts, counters)",
                                  [](Array<const int> starts, Array<int, 2> counters) {
    Int offset = starts[tid()];
    for (const Int chunk : range(counters.extent(0))) {
        const Int count = counters(chunk, tid());
        counters(chunk, tid()) = offset;
        offset += count;
    }
}};

void run_chunk_pass(const SortPass& pass, const DeviceArray<int, 2>& counters,
                    const DeviceArray<int>& totals) {
    const Scalar key = pass.keys.type().scalar;
    const std::int64_t chunk_count = counters.shape()[0];
    const int radix = 1 << pass.digit_bits;
    std::vector<AnyArgument> arguments{pass.keys, counters, Constant(pass.shift), Constant(radix)};
    fill(counters, 0);
    launch_any(get_chunk_histogram_kernel(key), chunk_count, arguments);
    launch(digit_totals_kernel, radix, counters, totals);
    const DeviceArray<int> starts = totals.slice(0, 0, radix);
    array_scan(starts, starts, false);
    launch(chunk_offsets_kernel, radix, starts, counters);
    arguments.insert(arguments.end(), {pass.values, pass.sorted_keys, pass.sorted_values});
    launch_any(get_chunk_scatter_kernel(key, pass.values.type()), chunk_count, arguments);
}

} // namespace

RadixSort::RadixSort(const AnyArray& keys, const AnyArray& values)
    : counters_(make_counters(keys)), totals_(keys.device(), counters_.shape()[1]) {
    check_arguments(
        is_numeric_rank_1(keys) && keys.type().is_scalar() && keys.type().size() >= 4 &&
            is_rank_1(values, keys.size()),
        "RadixSort",
        "keys to be an array of rank 1 of 32-bit or 64-bit scalars, and values to have the same size",
        {keys, values});
    for (int buffer_index = 0; buffer_index < 2; ++buffer_index) {
        keys_.emplace_back(keys.device(), keys.shape(), Constant(keys.type()));
        values_.emplace_back(keys.device(), keys.shape(), Constant(values.type()));
    }
}

void RadixSort::operator()(const AnyArray& keys, const AnyArray& values, std::optional<int> bits) const {
    const std::int64_t size = keys.size();
    check_arguments(is_rank_1(keys) && is_rank_1(values, size) && size <= keys_[0].size() &&
                        keys.type() == keys_[0].type() && values.type() == values_[0].type(),
                    "RadixSort",
                    "keys and values to have the same size, and the types and at most the size passed to the "
                    "constructor",
                    {keys, values});
    const Scalar key = keys.type().scalar;
    const int key_bits = std::clamp(is_float(key) ? 64 : bits.value_or(64), 1, 8 * get_scalar_size(key));
    const int max_digit_bits = std::countr_zero(static_cast<unsigned>(totals_.size()));
    const auto pass_count = static_cast<int>(ceil_div(key_bits, max_digit_bits));
    const auto digit_bits = static_cast<int>(ceil_div(key_bits, pass_count));

    std::array source{keys, values};
    for (int pass = 0; pass < pass_count; ++pass) {
        // The last pass scatters into `keys` and `values`, unless it is also the first.
        const int buffer_index = pass % 2 == 1 && pass + 2 == pass_count ? 1 : 0;
        const bool writes_input_arrays =
            pass % 2 == 1 ? buffer_index == 0 : pass > 0 && pass + 1 == pass_count;
        const std::array destination =
            writes_input_arrays
                ? std::array{keys, values}
                : std::array{keys_[buffer_index].slice(0, 0, size), values_[buffer_index].slice(0, 0, size)};
        const SortPass sort_pass{source[0],      source[1],         destination[0],
                                 destination[1], pass * digit_bits, digit_bits};
        is_gpu(keys.device()) ? run_tile_pass(sort_pass, counters_)
                              : run_chunk_pass(sort_pass, counters_, totals_);
        source = destination;
    }
    if (pass_count == 1) {
        copy(source[0], keys);
        copy(source[1], values);
    }
}

} // namespace weft
