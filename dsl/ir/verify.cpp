#include <weft/dsl/error.hpp>
#include <weft/dsl/ir.hpp>

#include <algorithm>
#include <format>
#include <utility>

namespace weft::ir {
namespace {

using Types = std::vector<Scalar>;

class Verifier {
public:
    explicit Verifier(const Function& function)
        : function_(function), states_(function.types.size(), State::Undefined) {}

    void check_block(const Block& block, const Instr* parent) {
        require(!block.instrs.empty(), "a block is empty");
        require(block.parameters.empty() || (parent != nullptr && parent->op == Op::Loop),
                "only loops have parameters");
        define(block.parameters);
        for (const Instr& instr : block.instrs) {
            current_ = &instr;
            require((get_op_info(instr.op).effect == Effect::Terminator) == (&instr == &block.instrs.back()),
                    "a block must end in its only terminator");
            check_instr(instr, parent);
            define(instr.results);
        }
        end_scope(block.parameters);
        for (const Instr& instr : block.instrs) {
            end_scope(instr.results);
        }
    }

private:
    enum class State : std::uint8_t { Undefined, Visible, OutOfScope };

    void require(bool condition, std::string_view message) const {
        if (!condition) {
            throw InternalError(std::format(
                "invalid IR in kernel \"{}\", at {}: {}", function_.name,
                current_ != nullptr ? get_op_info(current_->op).name : "function entry", message));
        }
    }

    void define(const Values& values) {
        for (const ValueId value : values) {
            require(value < states_.size(), "value id is out of range");
            require(states_[value] == State::Undefined, "a value is defined twice");
            states_[value] = State::Visible;
        }
    }

    void end_scope(const Values& values) {
        for (const ValueId value : values) {
            states_[value] = State::OutOfScope;
        }
    }

    Types get_types(const Values& values) const {
        Types value_types;
        for (const ValueId value : values) {
            require(value < function_.types.size(), "value id is out of range");
            value_types.push_back(function_.types[value]);
        }
        return value_types;
    }

    void require_types(const Types& operands, const Types& results) const {
        require(get_types(current_->operands) == operands, "wrong operand types");
        require(get_types(current_->results) == results, "wrong result types");
    }

    void require_below(int index, std::size_t limit, const char* attribute) const {
        if (index < 0 || std::cmp_greater_equal(index, limit)) {
            require(false, std::format("{} {} is out of range [0, {})", attribute, index, limit));
        }
    }

    const Symbol& get_symbol() const {
        require_below(current_->symbol(), function_.symbols.size(), "symbol");
        return function_.symbols[current_->symbol()];
    }

    const Instr& get_enclosing_loop(int outer_loop_count) const {
        require(outer_loop_count >= 0 && std::cmp_less(outer_loop_count, loops_.size()),
                "jump target is not an enclosing loop");
        return *loops_[loops_.size() - 1 - outer_loop_count];
    }

    void check_instr(const Instr& instr, const Instr* parent) {
        const OpInfo& op = get_op_info(instr.op);
        const Types operands = get_types(instr.operands);
        require(op.operand_count == variadic || std::cmp_equal(op.operand_count, operands.size()),
                "wrong number of operands");
        require(std::ranges::all_of(instr.operands, [&](ValueId v) { return states_[v] == State::Visible; }),
                "an operand is not in scope");
        require(op.effect == Effect::HasBlocks || instr.blocks.empty(), "only if and loop have blocks");

        if (op.typing != Typing::Special) {
            require(accepts_type(op.typing, operands[0]), "the opcode does not accept the operand type");
            require_types(Types(operands.size(), operands[0]),
                          {op.typing == Typing::Comparison ? Scalar::Bool : operands[0]});
        } else if (is_access(instr.op)) {
            check_access(instr);
        } else if (op.effect == Effect::HasBlocks || op.effect == Effect::Terminator) {
            check_control(instr, parent);
        } else {
            check_special(instr, operands, get_types(instr.results));
        }
    }

    void check_special(const Instr& instr, const Types& operands, const Types& results) const {
        constexpr Scalar index = Scalar::I32;
        switch (instr.op) {
            case Op::Constant:
            case Op::Convert: return require(results.size() == 1, "wrong result types");
            case Op::Bitcast:
                return require(results.size() == 1 &&
                                   get_scalar_size(results[0]) == get_scalar_size(operands[0]),
                               "operand and result sizes differ");
            case Op::Select: return require_types({Scalar::Bool, operands[1], operands[1]}, {operands[1]});
            case Op::FromEnd:
            case Op::Wrap: return require_types({index, index}, {index});
            case Op::Print:
                require_below(instr.text(), function_.texts.size(), "text");
                return require_types(operands, {});
            case Op::Shuffle: return require_types({operands[0], index}, {operands[0]});
            case Op::AnyLane: return require_types({Scalar::Bool}, {Scalar::Bool});
            case Op::SyncLanes: return require_types({}, {});
            case Op::Check: require_below(instr.text(), function_.texts.size(), "text"); [[fallthrough]];
            case Op::LoweredCheck: return require_types({index, index}, {});
            case Op::Custom:
                require_below(instr.input_count(), operands.size(), "input count");
                return require_types(operands, {operands.begin() + instr.input_count(), operands.end()});
            case Op::Argument:
                require(get_symbol().kind == SymbolKind::Scalar, "the symbol is not a scalar parameter");
                require_below(instr.component(), get_symbol().type.component_count, "component");
                return require_types({}, {get_symbol().type.get_component_layout(instr.component()).scalar});
            case Op::Resize:
                require(get_symbol().kind == SymbolKind::Row && get_symbol().writable,
                        "the symbol is not a writable row");
                return require_types({index}, {});
            case Op::Capacity:
                require(get_symbol().kind == SymbolKind::Row, "the symbol is not a row");
                break;
            case Op::Extent: require_below(instr.dimension(), get_symbol().rank, "dimension"); break;
            case Op::Tid: require_below(instr.dimension(), function_.tid_rank, "dimension"); break;
            default: break;
        }
        require_types({}, {index});
    }

    void check_access(const Instr& instr) const {
        const Symbol& array = get_symbol();
        require(array.kind != SymbolKind::Scalar, "the symbol is not an array");
        const int component_count = static_cast<int>(
            instr.op == Op::Store ? instr.operands.size() - array.rank : instr.results.size());
        require(component_count > 0 && component_count <= array.type.component_count,
                "component count is out of range");
        require_below(instr.component(), array.type.component_count - component_count + 1, "component");
        Types component_types(component_count);
        for (int k = 0; k < component_count; ++k) {
            component_types[k] = array.type.get_component_layout(instr.component() + k).scalar;
        }
        Types operands(array.rank, Scalar::I32);
        if (instr.op == Op::Load) {
            return require_types(operands, component_types);
        }
        require(array.writable, "the array is read-only");
        if (instr.op == Op::Store) {
            operands.append_range(component_types);
            return require_types(operands, {});
        }
        require(supports_atomic(instr.op, component_types[0]), "the opcode does not accept the operand type");
        operands.insert(operands.end(), instr.op == Op::AtomicCas ? 2 : 1, component_types[0]);
        require_types(operands, {component_types[0]});
    }

    void check_control(const Instr& instr, const Instr* parent) {
        switch (instr.op) {
            case Op::If:
                require(instr.blocks.size() == 2, "an if must have two blocks");
                require_types({Scalar::Bool}, get_types(instr.results));
                check_block(instr.blocks[0], &instr);
                return check_block(instr.blocks[1], &instr);
            case Op::Loop:
                require(instr.blocks.size() == 1, "a loop must have one block");
                require_types(get_types(instr.blocks[0].parameters), get_types(instr.results));
                loops_.push_back(&instr);
                check_block(instr.blocks[0], &instr);
                return loops_.pop_back();
            case Op::Yield:
                require(parent != nullptr && parent->op == Op::If, "yield must terminate a branch of an if");
                return require_types(get_types(parent->results), {});
            case Op::Continue:
                require(instr.outer_loop_count() == 0, "continue must target the innermost loop");
                return require_types(get_types(get_enclosing_loop(0).operands), {});
            case Op::Break:
                return require_types(get_types(get_enclosing_loop(instr.outer_loop_count()).results), {});
            default: return require_types({}, {});
        }
    }

    const Function& function_;
    std::vector<State> states_;
    std::vector<const Instr*> loops_;
    const Instr* current_ = nullptr;
};

} // namespace

void verify(const Function& function) {
    Verifier(function).check_block(function.body, nullptr);
}

} // namespace weft::ir
