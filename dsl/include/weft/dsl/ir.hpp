#pragma once

#include <weft/dsl/host_types.hpp>
#include <weft/dsl/opcodes.hpp>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#pragma GCC visibility push(default)

/// A structured SSA IR over scalars. Every block ends in exactly one terminator, and a value is in scope from
/// its definition to the end of its block.
namespace weft::ir {

using ValueId = std::uint32_t;
using Values = std::vector<ValueId>;

struct Instr;

struct Block {
    Values parameters;
    std::vector<Instr> instrs;
};

struct Instr {
    Op op = Op::Return;
    Values operands;
    Values results;
    std::vector<Block> blocks;
    Attributes attributes;
    int line = 0; ///< Index into `Function::lines`.

    ValueId result() const { return results.front(); }

    // Each of these throws `InternalError` unless the opcode table gives `op` that attribute.
    std::uint64_t bits() const;
    SymbolId symbol() const;
    int component() const;
    int dimension() const;
    TextId text() const;
    bool is_assertion() const;
    CheckSiteId site() const;
    RuleId rule() const;
    int input_count() const;
    /// The number of loops that a jump exits in addition to the innermost one.
    int outer_loop_count() const;
    void set_symbol(SymbolId new_symbol);
    void set_text(TextId new_text);
};

/// What each thread of a launch corresponds to: a point of a grid, a row, or an element of a row.
enum class LaunchKind : std::uint8_t { Grid, EachRow, EachElement };

enum class SymbolKind : std::uint8_t {
    Scalar, ///< A by-value parameter of any type.
    Array,  ///< An array that all threads can access.
    Row,    ///< The current thread's row of a row array.
    PerRow, ///< The current row's entry in an array with one entry per row.
    Local,  ///< An array private to the thread.
};

/// The maximum total size of a thread's local arrays. A CPU worker allocates one copy per SIMD lane on its
/// stack.
inline constexpr int max_local_bytes = 16384;

/// Identifies an implicit parameter: a member of the resource (such as a mesh) whose id is a kernel argument.
/// The runtime binds it at launch.
struct ResourceOrigin {
    int parameter = 0;
    int component = 0; ///< The component of that parameter that contains the id.
    std::string kind;
    /// Empty for the bool parameter that reports whether the id refers to a live resource of `kind`.
    std::string member;

    bool operator==(const ResourceOrigin&) const = default;
};

/// A kernel parameter or a local array.
struct Symbol {
    std::string name;
    SymbolKind kind = SymbolKind::Scalar;
    Type type;
    int rank = 0; ///< The number of indices in an access.
    bool writable = false;
    std::vector<int> shape; ///< The extents of a local array.
    std::optional<ResourceOrigin> origin;

    /// Returns the element count of a local array, or 0 for a parameter.
    int get_element_count() const;
};

struct SourceLine {
    std::string file;
    int line = 0;
    /// In a function merged from several kernels, the name of the kernel that contains this line.
    std::string kernel;

    bool operator==(const SourceLine&) const = default;
};

/// Emits the adjoints of the inputs of a `Custom` instruction, given its operands and the adjoints of its
/// results.
using GradientRule = std::function<Values(const Values& operands, const Values& adjoints)>;

struct Function {
    std::string name;
    std::vector<Symbol> symbols; ///< Explicit parameters, then implicit parameters, then local arrays.
    std::vector<Scalar> types;   ///< Indexed by value id.
    std::vector<SourceLine> lines;
    std::vector<std::string> texts; ///< Format strings of `Print` and messages of `Check`.
    std::vector<GradientRule> rules;
    int tid_rank = 0; ///< The number of thread indices that the kernel reads; 0 if it has no `Tid`.
    /// Whether the launch rank may differ from `tid_rank`, as in Warp. Missing indices are 0.
    bool accepts_any_launch_rank = false;
    bool allows_contraction = true; ///< Whether a multiply and an add may be contracted into an FMA.
    /// Whether the results of atomic operations must not depend on the order of threads.
    bool has_deterministic_atomics = false;
    bool arrays_overlap = true; ///< If false, array parameters do not alias.
    Block body;

    std::span<const Symbol> parameters() const;

    ValueId add_value(Scalar type) {
        types.push_back(type);
        return static_cast<ValueId>(types.size() - 1);
    }
};

/// Calls `visit` on every instruction in preorder.
template <class AnyBlock, class Visit>
void for_each_instr(AnyBlock& block, const Visit& visit) {
    for (auto& instr : block.instrs) {
        visit(instr);
        for (auto& nested : instr.blocks) {
            for_each_instr(nested, visit);
        }
    }
}

/// Calls `visit(jump, outer_loop_count)` on every `break` and `continue` that exits or restarts the loop with
/// `body`. `outer_loop_count` is the number of enclosing loops that the jump also exits; 0 if it targets this
/// loop.
template <class AnyBlock, class Visit>
void for_each_loop_jump(AnyBlock& body, const Visit& visit, int depth = 0) {
    for (auto& instr : body.instrs) {
        if ((instr.op == Op::Break || instr.op == Op::Continue) && instr.outer_loop_count() >= depth) {
            visit(instr, instr.outer_loop_count() - depth);
        }
        for (auto& nested : instr.blocks) {
            for_each_loop_jump(nested, visit, depth + (instr.op == Op::Loop ? 1 : 0));
        }
    }
}

/// If `instr` is an `if` or a loop, calls `visit(destinations, sources)` for each control-flow edge that
/// passes values to its results or to its block parameters.
template <class AnyInstr, class Visit>
void for_each_transfer(AnyInstr& instr, const Visit& visit) {
    if (instr.op == Op::If) {
        for (auto& branch : instr.blocks) {
            if (branch.instrs.back().op == Op::Yield) {
                visit(instr.results, branch.instrs.back().operands);
            }
        }
    } else if (instr.op == Op::Loop) {
        auto& body = instr.blocks[0];
        visit(body.parameters, instr.operands);
        for_each_loop_jump(body, [&](auto& jump, int outer_loop_count) {
            if (outer_loop_count == 0) {
                visit(jump.op == Op::Break ? instr.results : body.parameters, jump.operands);
            }
        });
    }
}

/// Returns whether the loop with `body` has a back edge. The loop that represents an inlined function has
/// none.
bool can_repeat(const Block& body);

/// Returns whether `Instr::symbol` is valid for `op`.
bool references_symbol(Op op);

/// Returns whether an opcode with `typing` accepts operands of `type`.
bool accepts_type(Typing typing, Scalar type);
bool supports_atomic(Op op, Scalar type);

/// Keeps only the symbols listed in `order`, in that order, and updates references. All other symbols must be
/// unused.
void keep_symbols(Function& function, const std::vector<int>& order);

/// Returns the use count of each value, indexed by value id.
std::vector<int> count_uses(const Function& function);

/// Throws `InternalError` at the first violated IR invariant.
void verify(const Function& function);

/// Prints everything that determines the function's semantics. Source lines are omitted.
std::string to_string(const Function& function);

} // namespace weft::ir

#pragma GCC visibility pop
