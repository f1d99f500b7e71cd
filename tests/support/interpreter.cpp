#include "tests/support/interpreter.hpp"

#include <weft/dsl/error.hpp>

#include <format>
#include <map>

namespace weft::test {
namespace {

using ir::Op;
using ir::SymbolKind;
using ValueBits = std::vector<std::uint64_t>;

class Interpreter {
public:
    Interpreter(const ir::Function& function, std::vector<HostArgument>& arguments, const Thread& thread)
        : function_(function), arguments_(arguments), thread_(thread), values_(function.types.size()) {}

    /// The terminator that exited a block, and its operands.
    struct Jump {
        Op op;
        int outer_loop_count;
        ValueBits values;
    };

    Jump run(const ir::Block& block) {
        for (const ir::Instr& instr : block.instrs) {
            ValueBits operands;
            for (const ir::ValueId operand : instr.operands) {
                operands.push_back(values_[operand]);
            }
            Jump result{Op::Yield, 0, {}};
            if (ir::get_op_info(instr.op).effect == ir::Effect::Terminator) {
                return {instr.op, instr.op == Op::Break ? instr.outer_loop_count() : 0, operands};
            }
            if (instr.op == Op::If) {
                result = run(instr.blocks[operands[0] != 0 ? 0 : 1]);
            } else if (instr.op == Op::Loop) {
                result = run_loop(instr.blocks[0], operands);
            } else {
                result.values =
                    ir::is_access(instr.op) ? access_memory(instr, operands) : compute(instr, operands);
            }
            if (result.op != Op::Yield) {
                return result;
            }
            assign(instr.results, result.values);
        }
        throw InternalError("a block has no jump");
    }

private:
    void assign(const ir::Values& targets, const ValueBits& bits) {
        for (std::size_t k = 0; k < targets.size(); ++k) {
            values_[targets[k]] = bits[k];
        }
    }

    Jump run_loop(const ir::Block& body, ValueBits initial) {
        Jump jump{Op::Continue, 0, std::move(initial)};
        while (jump.op == Op::Continue) {
            assign(body.parameters, jump.values);
            jump = run(body);
        }
        if (jump.op == Op::Break && jump.outer_loop_count-- == 0) {
            jump.op = Op::Yield;
        }
        return jump;
    }

    HostArray& get_array(int index) {
        const ir::Symbol& symbol = function_.symbols[index];
        if (symbol.kind != SymbolKind::Local) {
            return std::get<HostArray>(arguments_[index]);
        }
        const std::vector<std::byte> poison(
            static_cast<std::size_t>(symbol.get_element_count()) * symbol.type.size(), std::byte{0xCD});
        return locals_
            .try_emplace(index, HostArray{symbol.type, {symbol.shape.begin(), symbol.shape.end()}, poison})
            .first->second;
    }

    bool is_row_indexed(int index) const {
        return function_.symbols[index].kind == SymbolKind::Row ||
               function_.symbols[index].kind == SymbolKind::PerRow;
    }

    std::int64_t get_extent(int index, int dimension) {
        const ir::Symbol& symbol = function_.symbols[index];
        const bool is_ragged = symbol.kind == SymbolKind::Row && dimension == symbol.rank - 1;
        return is_ragged ? get_array(index).counts[thread_.row]
                         : get_array(index).shape[dimension + (is_row_indexed(index) ? 1 : 0)];
    }

    ValueBits compute(const ir::Instr& instr, const ValueBits& operands) {
        const auto to_int32_bits = [](std::int64_t value) {
            return ValueBits{static_cast<std::uint32_t>(value)};
        };
        switch (instr.op) {
            case Op::Constant: return {instr.bits()};
            case Op::Argument:
                return {std::get<Constant>(arguments_[instr.symbol()]).bits(instr.component())};
            case Op::Tid: return to_int32_bits(thread_.tid.at(instr.dimension()));
            case Op::Row: return to_int32_bits(thread_.row);
            case Op::Element: return to_int32_bits(thread_.element);
            case Op::Extent: return to_int32_bits(get_extent(instr.symbol(), instr.dimension()));
            case Op::Capacity: return to_int32_bits(get_array(instr.symbol()).shape.back());
            case Op::Resize:
                get_array(instr.symbol()).counts[thread_.row] = static_cast<int>(operands[0]);
                return {};
            default:
                return {evaluate(instr.op, function_.types[instr.operands[0]],
                                 function_.types[instr.result()], operands)};
        }
    }

    ValueBits access_memory(const ir::Instr& instr, const ValueBits& operands) {
        const ir::Symbol& symbol = function_.symbols[instr.symbol()];
        HostArray& memory = get_array(instr.symbol());
        std::int64_t offset = is_row_indexed(instr.symbol()) ? thread_.row : 0;
        for (int d = 0; d < symbol.rank; ++d) {
            const auto index = static_cast<std::int32_t>(operands[d]);
            if (index < 0 || index >= get_extent(instr.symbol(), d)) {
                throw KernelFault(std::format("{}[{}] is out of bounds", symbol.name, index));
            }
            offset = (offset * memory.shape[d + (is_row_indexed(instr.symbol()) ? 1 : 0)]) + index;
        }
        const std::size_t size = get_scalar_size(symbol.type.scalar);
        std::byte* first = &memory.bytes[((offset * symbol.type.component_count) + instr.component()) * size];
        ValueBits old_bits(instr.results.size());
        for (std::size_t k = 0; k < old_bits.size(); ++k) {
            std::memcpy(&old_bits[k], first + (k * size), size);
        }
        ValueBits new_bits(operands.begin() + symbol.rank, operands.end());
        if (ir::is_atomic(instr.op)) {
            new_bits = {apply_atomic(instr.op, symbol.type.scalar, old_bits[0], new_bits)};
        }
        for (std::size_t k = 0; k < new_bits.size(); ++k) {
            std::memcpy(first + (k * size), &new_bits[k], size);
        }
        return old_bits;
    }

    static std::uint64_t apply_atomic(Op op, Scalar type, std::uint64_t old_bits, const ValueBits& operands) {
        static const std::map<Op, Op> non_atomic_ops{{Op::AtomicAdd, Op::Add}, {Op::AtomicMin, Op::Min},
                                                     {Op::AtomicMax, Op::Max}, {Op::AtomicAnd, Op::And},
                                                     {Op::AtomicOr, Op::Or},   {Op::AtomicXor, Op::Xor}};
        if (non_atomic_ops.contains(op)) {
            return evaluate(non_atomic_ops.at(op), type, type, std::array{old_bits, operands[0]});
        }
        return op == Op::AtomicExchange || old_bits == operands[0] ? operands.back() : old_bits;
    }

    const ir::Function& function_;
    std::vector<HostArgument>& arguments_;
    const Thread& thread_;
    ValueBits values_;
    std::map<int, HostArray> locals_;
};

} // namespace

void interpret(const ir::Function& function, std::vector<HostArgument>& arguments, const Thread& thread) {
    Interpreter(function, arguments, thread).run(function.body);
}

} // namespace weft::test
