#pragma once

#include <weft/dsl/builder.hpp>
#include <weft/dsl/value.hpp>

#include <functional>
#include <optional>
#include <unordered_map>

namespace weft::codegen {

/// The values that replace an instruction's results, or `nullopt` to keep the instruction.
using Replacement = std::optional<ir::Values>;

using ReplaceFunction = std::function<Replacement(ir::Builder& builder, ir::Instr& instr)>;

/// Calls `replace` on each instruction in program order, after remapping its operands. Instructions that
/// `replace` emits are inserted before the current instruction and are not visited. `builder` is also the
/// thread's current builder, so `replace` can use the built-in library on `dynamic::Value`.
void rewrite_instructions(ir::Function& function, const ReplaceFunction& replace);

/// Emits an instruction that has no operands and one `i32` result.
dynamic::Value emit_index_query(ir::Builder& builder, ir::Op op, ir::Attributes attributes);

std::vector<dynamic::Value> to_values(const ir::Values& ids);

/// Returns the element that `access` refers to, in an array of rank `rank`.
dynamic::ElementRef get_accessed_element(const ir::Instr& access, int rank = 1);

/// Traces the value that `atomic` stores, given the element's previous value `old`.
dynamic::Value compute_atomic_update(const ir::Instr& atomic, const dynamic::Value& old);

/// Traces `atomic`, on an array of rank `rank`, as a load and a store. Returns the loaded value, of `type`.
dynamic::Value demote_atomic(const ir::Instr& atomic, int rank, Scalar type);

/// Traces a compare-and-swap loop that replaces the scalar of `type` at `element` with `update` of its
/// previous value. Returns the previous value.
dynamic::Value emit_cas_loop(const dynamic::ElementRef& element, Scalar type,
                             const std::function<dynamic::Value(const dynamic::Value&)>& update);

/// Returns whether `instr` is `if (condition) {} else break`, the exit test of a range loop or `while` loop.
bool is_loop_guard(const ir::Instr& instr);

/// Returns, for each symbol, whether `block` may write to it, directly or through an alias.
std::vector<bool> find_written_symbols(const ir::Block& block, const ir::Function& function);

/// Maps replaced values to their replacements.
class ValueReplacements {
public:
    void add(const ir::Values& originals, const ir::Values& replacements);
    void apply(ir::Instr& instr) const;

private:
    ir::Values replacements_;
};

/// Clones instructions within a function. Each clone defines new values, which subsequent clones use.
class Cloner {
public:
    explicit Cloner(ir::Function& function) : function_(&function) {}

    /// Makes subsequent clones use `replacement` instead of `original`.
    void map(ir::ValueId original, ir::ValueId replacement) { replacements_[original] = replacement; }
    ir::ValueId operator[](ir::ValueId original) const;
    ir::Instr clone(ir::Instr instr);

private:
    void define_new_values(ir::Values& values);

    ir::Function* function_;
    std::unordered_map<ir::ValueId, ir::ValueId> replacements_;
};

/// Maps each value to its defining instruction. Stores copies, so it stays valid when the function is
/// modified.
class Definitions {
public:
    explicit Definitions(const ir::Function& function);

    /// Records `instr` as the definition of its result, replacing any previous record.
    void update(const ir::Instr& instr);

    /// Returns the definition of `value`, or null if that is an `if`, a loop or has several results.
    const ir::Instr* find(ir::ValueId value) const;
    /// Returns the definition of `value` if its opcode is `op`, and otherwise null.
    const ir::Instr* find(ir::ValueId value, ir::Op op) const;
    std::optional<std::uint64_t> get_constant_bits(ir::ValueId value) const;

private:
    std::vector<ir::Instr> by_value_;
};

} // namespace weft::codegen
