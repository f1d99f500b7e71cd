#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

namespace {

struct Account {
    weft::vec2 balance;
    std::int16_t visit_count;
    bool is_visited;
};

} // namespace

WEFT_STRUCT(Account, balance, visit_count, is_visited);

namespace weft::test {
namespace {

constexpr int thread_count = 4000;

template <class Body>
bool has_atomics(const Body& body) {
    return Kernel("update", body).ir()->usage.atomic_count > 0;
}

/// Applies `update` to one element with value `initial` in every thread, and returns the final value.
template <class T, class Update>
T update_shared_element(const T& initial, const Update& update) {
    const Kernel kernel{"update_shared_element", [&](Array<T> a) { update(a); }};
    const DeviceArray<T> a(device(), 1, initial);
    launch(kernel, thread_count, a);
    return a.read()[0];
}

TEST_CASE("compound assignments to a shared element lose no update", "[device]") {
    CHECK(update_shared_element(0, [](Array<int> a) { a[0] += 3; }) == 3 * thread_count);
    CHECK(update_shared_element(0, [](Array<int> a) { ++a[tid() / thread_count]; }) == thread_count);
    CHECK(update_shared_element(0, [](Array<int> a) { --a[0]; }) == -thread_count);
    CHECK(update_shared_element(0.0F, [](Array<float> a) { a[0] -= 0.5; }) == -0.5F * thread_count);
    CHECK(update_shared_element(0, [](Array<int> a) { a[0] |= 1 << tid() % 8; }) == 255);
    CHECK(update_shared_element(-1, [](Array<int> a) { a[0] &= ~(1 << tid() % 8); }) == -256);
    CHECK(update_shared_element(0, [](Array<int> a) { a[0] ^= tid() + 1; }) == thread_count);
}

TEST_CASE("compound assignments without an atomic opcode lose no update", "[device]") {
    const auto select_in_first_threads = [](int value, int identity) {
        return select(tid() < 10, Int(value), identity);
    };
    CHECK(update_shared_element(3, [&](Array<int> a) { a[0] *= select_in_first_threads(2, 1); }) == 3072);
    CHECK(update_shared_element(3072, [&](Array<int> a) { a[0] /= select_in_first_threads(2, 1); }) == 3);
    CHECK(update_shared_element(3, [&](Array<int> a) { a[0] <<= select_in_first_threads(1, 0); }) == 3072);
    CHECK(update_shared_element(3072, [&](Array<int> a) { a[0] >>= select_in_first_threads(1, 0); }) == 3);
    CHECK(update_shared_element(12, [](Array<int> a) { a[0] %= select(tid() == 2, Int(5), 99); }) == 2);
    CHECK(update_shared_element(vec2(1, 3), [&](Array<vec2> a) {
        a[0] *= Float(select_in_first_threads(2, 1));
    }) == vec2(1024, 3072));
    CHECK_FALSE(update_shared_element(true, [](Array<bool> a) { a[0] &= tid() != 2; }));
}

TEST_CASE("compound assignments to shared components and fields lose no update", "[device]") {
    const Account account = update_shared_element(Account{}, [](Array<Account> a) {
        a[0].balance += Vec2(1, 2);
        a[0].balance.y -= 3;
        ++a[0].visit_count;
        a[0].is_visited |= tid() == 2;
    });
    CHECK(account.balance == vec2(thread_count, -thread_count));
    CHECK(account.visit_count == thread_count);
    CHECK(account.is_visited);
    CHECK(update_shared_element(mat22(), [](Array<mat22> a) { a[0][1] += 1; })[1] ==
          vec2(thread_count, thread_count));
}

TEST_CASE("compound assignments that the elements of a row share lose no update", "[device]") {
    const Kernel count{"count", [](Row<int> bins, PerRow<int> total, Array<int> totals) {
        bins[element() % 2] += 1;
        *total += 1;
        totals[row()] += 2;
    }};
    const Rows rows(device(), std::vector{10, 20, 30}, 40);
    const RowArray<int> bins(rows, 0);
    const DeviceArray<int> total(device(), 3);
    const DeviceArray<int> totals(device(), 3);
    launch(count, each_element(rows), bins, total, totals);
    CHECK(bins.read()[1] == 5);
    CHECK(total.read() == std::vector{10, 20, 30});
    CHECK(totals.read() == std::vector{20, 40, 60});
}

TEST_CASE("the launch kind determines whether a row's compound assignments are shared", "[device]") {
    const Kernel count{"count", [](PerRow<int> total) { *total += 1; }};
    const Rows rows(device(), std::vector{10, 20}, 40);
    const DeviceArray<int> total(device(), 2);
    launch(count, each_element(rows), total);
    launch(count, each_row(rows), total);
    CHECK(total.read() == std::vector{11, 21});
}

TEST_CASE("a compound assignment in a launch of one thread is differentiable", "[device]") {
    const Kernel square{"square", [](Array<float> x) { x[0] *= x[0]; }};
    const DeviceArray<float> x(device(), 1, 3.0F);
    const Tape tape(device(), [&] { launch(square, 1, x); }, {x}, {x});
    tape.forward();
    tape.backward();
    CHECK(tape.gradient(x).read()[0] == 6);
}

TEST_CASE("a compound assignment is not atomic if its indices separate the threads") {
    CHECK_FALSE(has_atomics([](Array<float> a) { a[tid()] *= 2; }));
    CHECK_FALSE(has_atomics([](Array<int> a) { a[a.size() - 1 - tid()] += 1; }));
    CHECK_FALSE(has_atomics([](Array<int> a, Int first) {
        a[first + 2 * tid()] += 1;
        a[first + tid() * 2 + 1] += 1;
    }));
    CHECK_FALSE(has_atomics([](Array<int, 2> a) {
        const Int i = tid();
        for (const Int j : range(3)) {
            a[i, j] += 1;
        }
    }));
    CHECK_FALSE(has_atomics([](Array<int, 2> a) {
        const auto [i, j] = tid<2>();
        a[j, i] += 1;
    }));
    CHECK_FALSE(has_atomics([](Row<int> x, Array<int, 2> a) {
        x[element()] += 1;
        a[row(), element()] += 1;
    }));
    CHECK_FALSE(has_atomics([](Row<int> x, PerRow<int> total, Array<int> a) {
        x[*total] += 1;
        *total += 1;
        a[row()] += 1;
    }));
    CHECK_FALSE(has_atomics([] { Local<int>(2)[0] += 1; }));
}

TEST_CASE("a compound assignment is atomic if two threads may update one element") {
    CHECK(has_atomics([](Array<int> a) {
        a[tid()] += 1;
        a[tid() + 1] += 1;
    }));
    CHECK(has_atomics([](Array<int> a) {
        a[tid()] += 1;
        atomic_max(a[0], 1);
    }));
    CHECK(has_atomics([](Array<int> a, Int stride) { a[stride * tid()] += 1; }));
    CHECK(has_atomics([](Array<int> a) { a[0 * tid()] += 1; }));
    CHECK(has_atomics([](Array<int> a) {
        Int i = tid();
        WEFT_WHILE (i < a.size()) {
            a[i] += 1;
            i += 1;
        }
    }));
    CHECK(has_atomics([](Array<int> a) {
        const auto [i, j] = tid<2>();
        a[i + j] += 1;
    }));
    CHECK(has_atomics([](Array<int, 2> a) {
        const auto [i, j] = tid<2>();
        a[i, j] += 1;
        a[j, i] += 1;
    }));
    CHECK(has_atomics([](Array<int> a) { a[element()] += 1; }));
    CHECK(has_atomics([](Row<int> x, Array<int> a) { a[row() + x.size()] += 1; }));
}

TEST_CASE("a compound assignment to the thread's own element is contracted", "[device]") {
    const Kernel add_square{"add_square", [](Array<float> a, Float x) { a[tid()] += x * x; }};
    const DeviceArray<float> a(device(), 2, -1.0F);
    launch(add_square, 2, a, 1 + 0x1p-12F);
    CHECK(a.read()[1] == 0x1p-11F + 0x1p-24F);
}

TEST_CASE("a shared compound assignment without an atomic form throws TraceError") {
    CHECK_FAILS(TraceError, "may update this element of a, but an algebraic product has no atomic form",
                Kernel("rotate(a, q)", [](Array<quat> a, Quat q) { a[0] *= q; }).ir());
    CHECK_FAILS(TraceError,
                "^= on a bool has no atomic form; if only one thread updates it, write a[i] = a[i] ^ x",
                Kernel("toggle", [](Array<bool> a) { a[0] ^= true; }).ir());
    CHECK_FALSE(has_atomics([](Array<quat> a, Quat q) { a[tid()] *= q; }));
}

} // namespace
} // namespace weft::test
