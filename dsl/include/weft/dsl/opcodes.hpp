#pragma once

#include <weft/dsl/attributes.hpp>

#include <cstdint>
#include <string_view>

#pragma GCC visibility push(default)

namespace weft::ir {

/// The type rule that the verifier applies. Except for `Special`, all operands have the same type.
enum class Typing : std::uint8_t { Numeric, Float, Integer, Bitwise, Elementary, Comparison, Special };

/// The side-effect class, which constrains how passes may move, merge or remove an instruction.
enum class Effect : std::uint8_t { Pure, Reads, Writes, Faults, HasBlocks, Terminator };

inline constexpr int variadic = -1;

// clang-format off
//    opcode          printed as        operands  typing      effect      attributes
#define WEFT_OPCODES(X) \
    /* The bit pattern `bits()`. */ \
    X(Constant,       "constant",        0,        Special,    Pure,       Bits) \
    /* One component of a scalar parameter. */ \
    X(Argument,       "argument",        0,        Special,    Pure,       Component) \
    /* The thread's index along one dimension of its launch. */ \
    X(Tid,            "tid",             0,        Special,    Pure,       Dimension) \
    X(Row,            "row",             0,        Special,    Pure,       None) \
    X(Element,        "element",         0,        Special,    Pure,       None) \
    /* One extent of an array. The last extent of a row is its element count. */ \
    X(Extent,         "extent",          0,        Special,    Reads,      Extent) \
    X(Capacity,       "capacity",        0,        Special,    Pure,       Symbol) \
    X(Resize,         "resize",          1,        Special,    Writes,     Symbol) \
    /* Faults unless 0 <= operand 0 < operand 1. `text()` names the indexed object, or is the */ \
    /* message of an assertion. */ \
    X(Check,          "check",           2,        Special,    Faults,     Message) \
    /* C's printf, with `text()` as the format. */ \
    X(Print,          "print",           variadic, Special,    Writes,     Text) \
    X(Neg,            "neg",             1,        Numeric,    Pure,       None) \
    X(Abs,            "abs",             1,        Numeric,    Pure,       None) \
    X(Add,            "add",             2,        Numeric,    Pure,       None) \
    X(Sub,            "sub",             2,        Numeric,    Pure,       None) \
    X(Mul,            "mul",             2,        Numeric,    Pure,       None) \
    X(Div,            "div",             2,        Numeric,    Pure,       None) \
    X(Rem,            "rem",             2,        Numeric,    Pure,       None) \
    /* Operand 0 if it is strictly less (Max: greater) or operand 1 is NaN; otherwise operand 1. */ \
    X(Min,            "min",             2,        Numeric,    Pure,       None) \
    X(Max,            "max",             2,        Numeric,    Pure,       None) \
    X(Fma,            "fma",             3,        Float,      Pure,       None) \
    X(Sqrt,           "sqrt",            1,        Float,      Pure,       None) \
    X(Floor,          "floor",           1,        Float,      Pure,       None) \
    X(Ceil,           "ceil",            1,        Float,      Pure,       None) \
    X(Trunc,          "trunc",           1,        Float,      Pure,       None) \
    X(Rint,           "rint",            1,        Float,      Pure,       None) \
    /* The identity function; a barrier to multiply-add contraction. */ \
    X(Rounded,        "rounded",         1,        Float,      Pure,       None) \
    /* Takes `input_count()` inputs, then outputs, and returns the outputs. `rule()` is the gradient. */ \
    X(Custom,         "custom_gradient", variadic, Special,    Pure,       Rule) \
    X(Not,            "not",             1,        Bitwise,    Pure,       None) \
    X(And,            "and",             2,        Bitwise,    Pure,       None) \
    X(Or,             "or",              2,        Bitwise,    Pure,       None) \
    X(Xor,            "xor",             2,        Bitwise,    Pure,       None) \
    X(Shl,            "shl",             2,        Integer,    Pure,       None) \
    X(Shr,            "shr",             2,        Integer,    Pure,       None) \
    /* Operand 0 modulo operand 1, never negative; 0 if operand 1 is not positive. For i32. */ \
    X(Wrap,           "wrap",            2,        Special,    Pure,       None) \
    /* Python indexing: operand 0 + operand 1 if -operand 1 <= operand 0 < 0, else operand 0. For i32. */ \
    X(FromEnd,        "from_end",        2,        Special,    Pure,       None) \
    X(Eq,             "eq",              2,        Comparison, Pure,       None) \
    X(Ne,             "ne",              2,        Comparison, Pure,       None) \
    X(Lt,             "lt",              2,        Comparison, Pure,       None) \
    X(Le,             "le",              2,        Comparison, Pure,       None) \
    X(Select,         "select",          3,        Special,    Pure,       None) \
    X(Convert,        "convert",         1,        Special,    Pure,       None) \
    X(Bitcast,        "bitcast",         1,        Special,    Pure,       None) \
    X(Sin,            "sin",             1,        Elementary, Pure,       None) \
    X(Cos,            "cos",             1,        Elementary, Pure,       None) \
    X(Tan,            "tan",             1,        Elementary, Pure,       None) \
    X(Asin,           "asin",            1,        Elementary, Pure,       None) \
    X(Acos,           "acos",            1,        Elementary, Pure,       None) \
    X(Atan,           "atan",            1,        Elementary, Pure,       None) \
    X(Atan2,          "atan2",           2,        Elementary, Pure,       None) \
    X(Sinh,           "sinh",            1,        Elementary, Pure,       None) \
    X(Cosh,           "cosh",            1,        Elementary, Pure,       None) \
    X(Tanh,           "tanh",            1,        Elementary, Pure,       None) \
    X(Exp,            "exp",             1,        Elementary, Pure,       None) \
    X(Log,            "log",             1,        Elementary, Pure,       None) \
    X(Log2,           "log2",            1,        Elementary, Pure,       None) \
    X(Log10,          "log10",           1,        Elementary, Pure,       None) \
    X(Pow,            "pow",             2,        Elementary, Pure,       None) \
    X(Cbrt,           "cbrt",            1,        Elementary, Pure,       None) \
    /* Accesses take the indices of array `symbol()` first. Loads and stores access the components */ \
    /* starting at `component()`. An atomic updates that component and returns its previous value. */ \
    X(Load,           "load",            variadic, Special,    Reads,      Component) \
    X(Store,          "store",           variadic, Special,    Writes,     Component) \
    X(AtomicAdd,      "atomic_add",      variadic, Special,    Writes,     Component) \
    X(AtomicMin,      "atomic_min",      variadic, Special,    Writes,     Component) \
    X(AtomicMax,      "atomic_max",      variadic, Special,    Writes,     Component) \
    X(AtomicAnd,      "atomic_and",      variadic, Special,    Writes,     Component) \
    X(AtomicOr,       "atomic_or",       variadic, Special,    Writes,     Component) \
    X(AtomicXor,      "atomic_xor",      variadic, Special,    Writes,     Component) \
    X(AtomicExchange, "atomic_exchange", variadic, Special,    Writes,     Component) \
    /* Takes the expected bits, then the new value. */ \
    X(AtomicCas,      "atomic_cas",      variadic, Special,    Writes,     Component) \
    /* Has two blocks. The operands of `yield` become the results. */ \
    X(If,             "if",              1,        Special,    HasBlocks,  None) \
    /* Has one block. The operands initialize its parameters, and `continue` passes their next values. */ \
    X(Loop,           "loop",            variadic, Special,    HasBlocks,  None) \
    X(Yield,          "yield",           variadic, Special,    Terminator, None) \
    X(Continue,       "continue",        variadic, Special,    Terminator, Jump) \
    /* Exits `outer_loop_count()` + 1 loops. The operands become the results of the outermost one. */ \
    X(Break,          "break",           variadic, Special,    Terminator, Jump) \
    X(Return,         "return",          0,        Special,    Terminator, None) \
    /* The quotient of integers, rounded toward negative infinity. */ \
    X(FloorDiv,       "floor_div",       2,        Integer,    Pure,       None) \
    /* Collectives: valid only after lowering, when several GPU lanes cooperate on one thread. */ \
    /* The value of operand 0 in the lane whose index is operand 1 modulo the lane count. */ \
    X(Shuffle,        "shuffle",         2,        Special,    Writes,     None) \
    /* Whether its operand is true in any of the lanes. */ \
    X(AnyLane,        "any_lane",        1,        Special,    Writes,     None) \
    /* A memory barrier across the lanes. */ \
    X(SyncLanes,      "sync_lanes",      0,        Special,    Writes,     None) \
    /* A `Check` after lowering, where `site()` identifies the source operation. */ \
    X(LoweredCheck,   "lowered_check",   2,        Special,    Faults,     Site)
// clang-format on

enum class Op : std::uint8_t {
#define WEFT_ENUMERATOR(name, ...) name,
    WEFT_OPCODES(WEFT_ENUMERATOR)
#undef WEFT_ENUMERATOR
};

struct OpInfo {
    std::string_view name;
    int operand_count;
    Typing typing;
    Effect effect;
    AttributeKind attribute_kind;
};

const OpInfo& get_op_info(Op op);

constexpr bool is_atomic(Op op) {
    return op >= Op::AtomicAdd && op <= Op::AtomicCas;
}
constexpr bool is_division(Op op) {
    return op == Op::Div || op == Op::FloorDiv || op == Op::Rem;
}
constexpr bool is_collective(Op op) {
    return op >= Op::Shuffle && op <= Op::SyncLanes;
}
constexpr bool is_lowered_only(Op op) {
    return is_collective(op) || op == Op::LoweredCheck;
}
constexpr bool is_access(Op op) {
    return op == Op::Load || op == Op::Store || is_atomic(op);
}

} // namespace weft::ir

#pragma GCC visibility pop
