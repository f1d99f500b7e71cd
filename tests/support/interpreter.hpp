#pragma once

#include <weft/dsl/ir.hpp>
#include <weft/runtime/array.hpp>

#include <variant>

/// The test oracle for both backends. It interprets traced IR one thread at a time, and implements the
/// language's semantics independently of the compiler passes.
namespace weft::test {

struct HostArray {
    Type type;
    Shape shape;
    std::vector<std::byte> bytes;
    std::vector<int> counts; ///< The row counts; empty unless this is a row array.
};

using HostArgument = std::variant<Constant, HostArray>;

struct Thread {
    std::array<int, max_rank> tid{};
    int row = 0;
    int element = 0;
};

/// Runs one thread of `function`, which must be the output of `lower_floating_point`. Throws `KernelFault`
/// where a device would.
void interpret(const ir::Function& function, std::vector<HostArgument>& arguments, const Thread& thread);

/// Returns the result bits of the side-effect-free operation `op`.
std::uint64_t evaluate(ir::Op op, Scalar operand_type, Scalar result_type,
                       std::span<const std::uint64_t> operands);

} // namespace weft::test
