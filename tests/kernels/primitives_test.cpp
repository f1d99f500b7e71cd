#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

#include <weft/kernels/primitives.hpp>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace weft::test {
namespace {

using Ints = std::vector<int>;

constexpr std::array sizes{0, 1, 7, 64, 65, 257, 2049, 70'001};

template <class T>
std::vector<T> make_random_values(int size, Random& random) {
    std::vector<T> values(size);
    std::ranges::generate(values, [&] {
        return std::integral<T> ? static_cast<T>(random.draw_bits() >> random.draw_int(40))
                                : static_cast<T>(random.draw_real(-1, 1));
    });
    return values;
}

template <class T>
T run_reduction(void (*reduce)(const AnyArray&, const AnyArray&), const DeviceArray<T>& values) {
    const DeviceArray<T> result(values.device(), 1);
    reduce(values, result);
    return result.read()[0];
}

TEST_CASE("reductions are accurate and bit-identical on all device variants", "[device]") {
    Random random(1);
    const Device serial_cpu = Device::cpu({.threads = 1});
    for (const int size : sizes) {
        const std::vector<float> values = make_random_values<float>(size, random);
        const float sum = run_reduction(array_sum, DeviceArray<float>(serial_cpu, values));
        CHECK(std::abs(sum - std::accumulate(values.begin(), values.end(), 0.0)) < 1e-4);
        for (const Device& target_device : get_device_variants()) {
            const DeviceArray<float> array(target_device, values);
            CHECK(run_reduction(array_sum, array) == sum);
            CHECK(run_reduction(array_min, array) == (size > 0 ? std::ranges::min(values) : INFINITY));
            CHECK(run_reduction(array_max, array) == (size > 0 ? std::ranges::max(values) : -INFINITY));
        }
    }
}

TEST_CASE("reductions are componentwise, ignore NaN and accept views", "[device]") {
    const DeviceArray<vec2i> pairs(device(), std::vector<vec2i>{{1, 9}, {5, -2}, {3, 4}});
    CHECK(run_reduction(array_min, pairs) == vec2i{1, -2});
    CHECK(run_reduction(array_sum, pairs.component(1)) == 11);
    CHECK(run_reduction(array_max, DeviceArray<double>(device(), std::vector<double>{NAN, 2, NAN})) == 2);
    const DeviceArray<int> product(device(), 1);
    array_dot(pairs, pairs.slice(0, 2, -1, -1), product);
    CHECK(product.read()[0] == 107);
}

TEST_CASE("array_scan computes prefix sums, including in place", "[device]") {
    Random random(2);
    for (const int size : sizes) {
        std::vector<std::uint32_t> expected = make_random_values<std::uint32_t>(size, random);
        const DeviceArray<std::uint32_t> values(device(), expected);
        const DeviceArray<std::uint32_t> sums(device(), size);
        array_scan(values, sums);
        std::inclusive_scan(expected.begin(), expected.end(), expected.begin());
        CHECK((sums.read() == expected));
        device().capture([&] { array_scan(sums, sums, false); }).replay();
        std::exclusive_scan(expected.begin(), expected.end(), expected.begin(), 0U);
        CHECK((sums.read() == expected));
    }
    const DeviceArray<int> ones(device(), 1000, 1);
    array_scan(ones.slice(0, 0, 999), ones.slice(0, 1, 1000));
    CHECK(ones.read(998, 2) == Ints{998, 999});
}

TEST_CASE("a float scan is bit-identical on all device variants", "[device]") {
    Random random(3);
    const std::vector<float> values = make_random_values<float>(50'003, random);
    const DeviceArray<float> expected(Device::cpu({.threads = 1}), values);
    array_scan(expected, expected);
    CHECK(std::abs(expected.read().back() - std::accumulate(values.begin(), values.end(), 0.0)) < 1e-3);
    for (const Device& target_device : get_device_variants()) {
        const DeviceArray<float> sums(target_device, values);
        array_scan(sums, sums);
        CHECK(have_same_bits(sums, expected));
    }
}

template <class Key>
void check_sort(const std::vector<Key>& keys, std::optional<int> key_bits = {}) {
    Ints order(keys.size());
    std::ranges::iota(order, 0);
    const DeviceArray<Key> sorted(device(), keys);
    const DeviceArray<int> values(device(), order);
    RadixSort(sorted, values)(sorted, values, key_bits);
    std::ranges::stable_sort(order, {}, [&](int k) { return keys[k]; });
    CHECK((values.read() == order));
    CHECK(std::ranges::equal(sorted.read(), order, {}, {}, [&](int k) { return keys[k]; }));
}

TEST_CASE("sorting is stable for every key type", "[device]") {
    Random random(4);
    for (const int size : sizes) {
        check_sort(make_random_values<int>(size, random));
        check_sort(make_random_values<float>(size, random));
    }
    check_sort(make_random_values<std::uint32_t>(5000, random));
    check_sort(make_random_values<std::int64_t>(5000, random));
    check_sort(std::vector<double>{3, -INFINITY, 0, 1e-320, -2, INFINITY, -2});
    for (const int key_bits : {3, 12, 22, 31}) {
        Ints keys = make_random_values<int>(40'000, random);
        std::ranges::for_each(keys, [&](int& key) { key &= INT32_MAX >> (31 - key_bits); });
        check_sort(keys, key_bits);
    }
}

TEST_CASE("compaction keeps the flagged values in order", "[device]") {
    Ints values(1000);
    std::ranges::iota(values, 0);
    std::vector<std::uint8_t> flags(1000);
    flags[0] = flags[500] = flags[999] = 1;
    const DeviceArray<int> array(device(), values);
    const DeviceArray<int> count(device(), 1);
    device().capture([&] { compact(array, DeviceArray<bool>(device(), flags), array, count); }).replay();
    CHECK(count.read()[0] == 3);
    CHECK(array.read(0, 4) == Ints{0, 500, 999, 3});
}

TEST_CASE("primitives reject arrays of the wrong type or size") {
    const DeviceArray<float> three(device(), 3);
    CHECK_FAILS(UserError,
                "array_sum: expected values to be a numeric array of rank 1, and result to be one element of "
                "the same type; got f32[3] "
                "and f32[3]",
                array_sum(three, three));
    CHECK_FAILS(UserError, "array_scan: expected values and sums to be scalar arrays of rank 1",
                array_scan(three, DeviceArray<int>(device(), 3)));
    CHECK_FAILS(UserError, "RadixSort: expected keys to be an array of rank 1 of 32-bit or 64-bit scalars",
                radix_sort_pairs(DeviceArray<std::int16_t>(device(), 3), three));
}

} // namespace
} // namespace weft::test
