// Runs each argument lowering pass alone, and checks the IR that it produces.

#include "codegen/passes/passes.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/harness.hpp"

#include <ranges>

namespace weft::test {
namespace {

struct PaddedRecord {
    float x, y;
    double weight;
    int id;
};

} // namespace
} // namespace weft::test

WEFT_STRUCT(weft::test::PaddedRecord, x, y, weight, id);

namespace weft::test {
namespace {

using codegen::CheckSite;
using codegen::LoweredKernel;
using codegen::Slot;
using ir::Op;

std::vector<ir::Instr> collect_instructions(const ir::Function& function, Op op) {
    ir::verify(function);
    std::vector<ir::Instr> instructions;
    ir::for_each_instr(function.body, [&](const ir::Instr& instr) {
        if (instr.op == op) {
            instructions.push_back(instr);
        }
    });
    return instructions;
}

template <class T, class Member>
std::vector<Member> collect_members(const std::vector<T>& items, Member T::* member) {
    return {std::from_range, items | std::views::transform(member)};
}

TEST_CASE("insert_checks checks each subscript and each integer divisor that is not a nonzero constant") {
    const Kernel traced{"checks", [](Array<const int, 2> x, Int divisor, Array<int> y) {
        const Int value = x[0, 1];
        atomic_add(y[0], value / divisor / 2);
    }};
    LoweredKernel kernel(*traced.ir(), {});
    codegen::insert_checks(kernel, traced.ir()->usage);
    using enum CheckSite::Kind;
    CHECK(collect_instructions(kernel.function, Op::LoweredCheck).size() == kernel.sites.size());
    CHECK(std::ranges::count(kernel.sites, Division, &CheckSite::kind) == 1);
    CHECK(kernel.sites.back().kind == Update);
    CHECK(kernel.sites[0].dimension == 0);
    CHECK(kernel.sites[1].dimension == 1);
}

TEST_CASE("demote_private_atomics keeps only the atomics that several threads may execute") {
    const Kernel traced{"atomics", [](Array<int> owned, Array<int> shared) {
        atomic_add(owned[tid()], 1);
        atomic_add(shared[0], 1);
    }};
    LoweredKernel kernel(*traced.ir(), {.arrays = {{.has_single_writer = true}}});
    codegen::demote_private_atomics(kernel);
    const std::vector<ir::Instr> atomics = collect_instructions(kernel.function, Op::AtomicAdd);
    REQUIRE(atomics.size() == 1);
    CHECK(atomics[0].symbol() == 1);
    CHECK(collect_instructions(kernel.function, Op::Store).size() == 1);
}

TEST_CASE("stage_array_slices leaves one copy loop in each direction as the only accesses to the array") {
    const Kernel traced{"slices", [](Array<float, 2> x) { x[tid(), 0] = x[tid(), 1] * x[tid(), 2]; }};
    LoweredKernel kernel(*traced.ir(), {.arrays = {{.staged = true, .last_extent = 3}}});
    codegen::stage_array_slices(kernel);
    CHECK(kernel.function.symbols.back().shape == std::vector{3});
    CHECK(collect_instructions(kernel.function, Op::Loop).size() == 2);
    for (const Op op : {Op::Load, Op::Store}) {
        CHECK(std::ranges::count(collect_instructions(kernel.function, op), 0, &ir::Instr::symbol) == 1);
    }
}

TEST_CASE("lower_thread_indices replaces the division of tid only in a delinearized launch") {
    const Kernel traced{"flattened", [](Array<int> y, Int stride) { y[tid() % stride] = tid() / stride; }};
    const bool is_delinearized = GENERATE(false, true);
    LoweredKernel kernel(*traced.ir(), {.is_delinearized = is_delinearized});
    codegen::lower_thread_indices(kernel, traced.ir()->usage);
    CHECK(collect_instructions(kernel.function, Op::Div).empty() == is_delinearized);
    CHECK(collect_instructions(kernel.function, Op::Rem).empty() == is_delinearized);
}

TEST_CASE("flatten_storage and assign_argument_slots leave one named slot for each value that is used") {
    const Kernel traced{"slots(unused, offset, y)",
                        [](Array<float> /*unused*/, Float offset, Array<float, 2> y) { y[1, 2] = offset; }};
    LoweredKernel kernel(*traced.ir(), {});
    codegen::flatten_storage(kernel, traced.ir()->usage);
    CHECK(collect_instructions(kernel.function, Op::Store).at(0).operands.size() == 2);
    codegen::assign_argument_slots(kernel);
    using enum Slot::Field;
    CHECK(collect_members(kernel.slots, &Slot::field) == std::vector{Extent, Data, Size, Component});
    CHECK(collect_members(kernel.function.symbols, &ir::Symbol::name) ==
          std::vector<std::string>{"y.extent1", "y", "y.size", "offset"});
}

TEST_CASE("split_struct_accesses emits one access for each run of one scalar type") {
    const Kernel traced{"copy",
                        [](Array<const PaddedRecord> from, Array<PaddedRecord> to) { to[0] = from[0]; }};
    std::vector<int> first_components;
    for (const ir::Instr& store :
         collect_instructions(codegen::split_struct_accesses(*traced.ir()), Op::Store)) {
        first_components.push_back(store.component());
    }
    CHECK(first_components == std::vector{0, 2, 3});
}

TEST_CASE("an attribute accessor rejects an opcode that lacks the attribute") {
    const ir::Instr jump{.op = Op::Break, .attributes = ir::Attributes::from_outer_loop_count(2)};
    CHECK(jump.outer_loop_count() == 2);
    CHECK_THROWS_WITH(jump.symbol(), has_substring("opcode break has no attribute symbol"));
    STATIC_REQUIRE(!std::is_constructible_v<ir::SymbolId, ir::TextId>);
}

} // namespace
} // namespace weft::test
