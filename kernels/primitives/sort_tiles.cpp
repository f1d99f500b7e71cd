// A radix sort pass in which each tile of keys is a row, so that a GPU block sorts it in shared memory:
//
// 1. Each tile counts its digits. A scan of the counts, ordered by digit and then by tile, gives their global
//    offsets.
// 2. Each tile sorts its items, which are a digit and an index, four bits of the digit at a time.
// 3. It scatters its keys in that order, so that the writes are coalesced.

#include "kernels/primitives/sort_pass.hpp"

#include <weft/dsl/integers.hpp>

namespace weft::primitives {
namespace {

constexpr int items_per_thread = 8;
constexpr int threads_per_tile = sort_tile_size / items_per_thread;
constexpr int index_bits = 16;
constexpr int nibble_bits = 4;
/// A counter word holds two 16-bit counts: of nibble `n` in its low half, and of nibble `n + 8` in its high
/// half.
constexpr int words_per_thread = 8;
static_assert(words_per_thread == items_per_thread, "items and counter words share one Rows");

/// Permutes each group of 8 indices, so that neither 32 consecutive indices nor 32 with a stride of 8 share a
/// bank.
Int swizzle(const Int& index) {
    return index ^ ((index >> 5) & 7);
}

ArrayParameter add_row_parameter(Type type, bool writable) {
    return {type, writable, 1, ir::SymbolKind::Row};
}

/// The leading parameters of the kernels that read the keys.
struct TileKeys {
    explicit TileKeys(Scalar type) : keys(type, false) {}

    Value get_digit(const Value& key) const { return extract_digit(key, shift, radix); }

    ArrayParameter keys;
    Value shift = add_value_parameter(Scalar::I32);
    Value radix = add_value_parameter(Scalar::I32);
    Value index = dynamic::get_row_index() * sort_tile_size + dynamic::get_element_index();
    /// Elements beyond the end of the last tile load the last key, which needs no branch.
    Value key = keys[min(index, keys.size() - 1)];
    Value is_valid = index < keys.size();
};

/// The digit of an element beyond the last key is -1.
AnyKernel get_digits_kernel(Scalar key) {
    return dynamic::get_or_create_kernel("sort_digits(keys, shift, radix, digits)", {{key}}, [=] {
        const TileKeys tile(key);
        add_row_parameter(Scalar::I32, true)
            .at({dynamic::get_element_index()})
            .store(select(tile.is_valid, tile.get_digit(tile.key), -1));
    });
}

const Kernel histogram_kernel{"sort_histogram(digits, histogram)",
                              [](Row<const int> digits, Row<int> histogram) {
    WEFT_IF (digits[element()] >= 0) {
        atomic_add(histogram[digits[element()]], 1);
    }
}};

const Kernel publish_kernel{"sort_publish(histogram, offsets)",
                            [](Row<const int> histogram, Array<int, 2> offsets) {
    offsets[element(), row()] = histogram[element()];
}};

/// Items beyond the last key have the maximum digit, so they sort to the end.
AnyKernel get_items_kernel(Scalar key) {
    return dynamic::get_or_create_kernel("sort_items(keys, shift, radix, tile_keys, items)", {{key}}, [=] {
        const TileKeys tile(key);
        const Value index = dynamic::get_element_index();
        add_row_parameter(key, true).at({index}).store(tile.key);
        add_row_parameter(Scalar::I32, true)
            .at({swizzle(Int(index)).value()})
            .store((select(tile.is_valid, tile.get_digit(tile.key), tile.radix - 1) << index_bits) | index);
    });
}

/// Calls `visit(item, nibble, rank)` for each item of the thread, where `rank` is the number of its earlier
/// items with that nibble. Returns the count of each nibble, packed in 4-bit fields.
template <class Visit>
UInt64 rank_items(const Row<const int>& items, const Int& shift, const Visit& visit) {
    std::vector<Int> thread_items;
    thread_items.reserve(items_per_thread);
    for (int k = 0; k < items_per_thread; ++k) {
        thread_items.push_back(items[swizzle(element() * items_per_thread + k)]);
    }
    UInt64 counts = 0;
    for (const Int& item : thread_items) {
        const Int nibble = (item >> shift) & 15;
        const UInt64 position(nibble * 4);
        visit(item, nibble, Int(counts >> position) & 15);
        counts += UInt64(1) << position;
    }
    return counts;
}

const Kernel count_nibbles_kernel{"sort_count_nibbles(items, shift, counters)",
                                  [](Row<const int> items, Int shift, Row<int> counters) {
    const UInt64 counts = rank_items(items, shift, [](const auto&... /*ignored*/) {});
    const Int low(counts);
    const Int high(counts >> 32);
    for (int word = 0; word < words_per_thread; ++word) {
        counters[swizzle(word * threads_per_tile + element())] =
            ((low >> (4 * word)) & 15) | (((high >> (4 * word)) & 15) << 16);
    }
}};

/// The first level of the scan of the counters: each thread scans 8 consecutive words.
const Kernel scan_words_kernel{"sort_scan_words(counters, sums)", [](Row<int> counters, Row<int> sums) {
    std::vector<Int> words;
    words.reserve(words_per_thread);
    for (int k = 0; k < words_per_thread; ++k) {
        words.push_back(counters[swizzle(element() * words_per_thread + k)]);
    }
    Int sum = 0;
    for (int k = 0; k < words_per_thread; ++k) {
        counters[swizzle(element() * words_per_thread + k)] = sum;
        sum += words[k];
    }
    sums[element()] = sum;
}};

const Kernel scan_sums_kernel{"sort_scan_sums(sums, total)", [](Row<int> sums, PerRow<int> total) {
    *total = row_exclusive_scan(sums, sums);
}};

const Kernel reorder_kernel{"sort_reorder(items, shift, counters, sums, total, sorted_items)",
                            [](Row<const int> items, Int shift, Row<const int> counters, Row<const int> sums,
                               PerRow<const int> total, Row<int> sorted_items) {
    const Int low_total = *total & 0xFFFF;
    rank_items(items, shift, [&](const Int& item, const Int& nibble, const Int& rank) {
        const Int word = (nibble & 7) * threads_per_tile + element();
        const Int prefix = counters[swizzle(word)] + sums[word >> 3];
        sorted_items[swizzle(select(nibble < 8, prefix & 0xFFFF, low_total + (prefix >> 16)) + rank)] = item;
    });
}};

/// The first item with each digit stores the displacement from its position in the tile to its global index.
const Kernel displacements_kernel{
    "sort_displacements(items, offsets, displacements)",
    [](Row<const int> items, Array<const int, 2> offsets, Row<int> displacements) {
    const Int digit = items[swizzle(element())] >> index_bits;
    WEFT_IF ((element() == 0) | (digit != items[swizzle(max(element() - 1, 0))] >> index_bits)) {
        displacements[digit] = offsets[digit, row()] - element();
    }
}};

AnyKernel get_stage_values_kernel(Type value) {
    return dynamic::get_or_create_kernel("sort_stage_values(values, tile_values)", {{value}}, [=] {
        const ArrayParameter values(value, false);
        const Value index = dynamic::get_element_index();
        add_row_parameter(value, true)
            .at({index})
            .store(values[min(dynamic::get_row_index() * sort_tile_size + index, values.size() - 1)]);
    });
}

AnyKernel get_scatter_kernel(Scalar key, Type value) {
    return dynamic::get_or_create_kernel(
        "sort_scatter(items, displacements, tile_keys, tile_values, keys, values)", {{key, value}}, [=] {
        const ArrayParameter items = add_row_parameter(Scalar::I32, false);
        const ArrayParameter displacements = add_row_parameter(Scalar::I32, false);
        const ArrayParameter tile_keys = add_row_parameter(key, false);
        const ArrayParameter tile_values = add_row_parameter(value, false);
        const ArrayParameter keys(key, true);
        const ArrayParameter values(value, true);
        const Value position = dynamic::get_element_index();
        dynamic::emit_if(dynamic::get_row_index() * sort_tile_size + position < keys.size(), [&] {
            const Value item = items[swizzle(Int(position)).value()];
            const Value source = item & ((1 << index_bits) - 1);
            const Value target = displacements[item >> index_bits] + position;
            keys.at({target}).store(tile_keys[source]);
            values.at({target}).store(tile_values[source]);
        });
    });
}

/// Returns `items` stably sorted by the nibble at bit `shift`.
RowArray<int> sort_by_nibble(const RowArray<int>& items, int shift, const Rows& threads) {
    const RowArray<int> counters(items.rows());
    const RowArray<int> sums(threads);
    const DeviceArray<int> total(threads.device(), threads.size());
    RowArray<int> sorted_items(items.rows());
    launch(count_nibbles_kernel, each_element(threads), items, shift, counters);
    launch(scan_words_kernel, each_element(threads), counters, sums);
    launch(scan_sums_kernel, each_row(threads), sums, total);
    launch(reorder_kernel, each_element(threads), items, shift, counters, sums, total, sorted_items);
    return sorted_items;
}

} // namespace

void run_tile_pass(const SortPass& pass, const AnyArray& counters) {
    const Device device = pass.keys.device();
    const Scalar key = pass.keys.type().scalar;
    const std::int64_t tile_count = ceil_div(pass.keys.size(), sort_tile_size);
    const int radix = 1 << pass.digit_bits;
    if (tile_count == 0) {
        return;
    }
    const AnyArray flat_offsets = counters.reshaped({counters.size()}).slice(0, 0, radix * tile_count);
    const DeviceArray<int, 2> offsets(flat_offsets.reshaped({radix, tile_count}));
    {
        // The keys are read first, because that read ends the fusion group of the previous pass.
        const RowArray<int> digits(Rows(device, tile_count, sort_tile_size));
        launch_any(get_digits_kernel(key), each_element(digits),
                   {pass.keys, Constant(pass.shift), Constant(radix), digits});
        const RowArray<int> histogram(Rows(device, tile_count, radix));
        fill(histogram, 0);
        launch(histogram_kernel, each_element(digits), digits, histogram);
        launch(publish_kernel, each_element(histogram), histogram, offsets);
    }
    array_scan(flat_offsets, flat_offsets, false);

    const Rows tiles(device, tile_count, sort_tile_size);
    const AnyArray tile_keys = tiles.make_array(Constant(pass.keys.type()));
    RowArray<int> items(tiles);
    launch_any(get_items_kernel(key), each_element(tiles),
               {pass.keys, Constant(pass.shift), Constant(radix), tile_keys, items});
    const Rows threads(device, tile_count, threads_per_tile);
    for (int shift = 0; shift < pass.digit_bits; shift += nibble_bits) {
        items = sort_by_nibble(items, index_bits + shift, threads);
    }
    const RowArray<int> displacements(Rows(device, tile_count, radix));
    const AnyArray tile_values = tiles.make_array(Constant(pass.values.type()));
    launch_any(get_stage_values_kernel(pass.values.type()), each_element(tiles), {pass.values, tile_values});
    launch(displacements_kernel, each_element(tiles), items, offsets, displacements);
    launch_any(get_scatter_kernel(key, pass.values.type()), each_element(tiles),
               {items, displacements, tile_keys, tile_values, pass.sorted_keys, pass.sorted_values});
}

} // namespace weft::primitives
