#include "runtime/saved/kernels.hpp"

#include <weft/dsl/builder.hpp>
#include <weft/dsl/builtins.hpp>

#include <algorithm>
#include <array>

namespace weft::runtime::saved {
namespace {

using ir::Op;
using ir::SymbolKind;

#define WEFT_OPCODE(name, ...) Op::name,
constexpr std::array all_opcodes{WEFT_OPCODES(WEFT_OPCODE)};
#undef WEFT_OPCODE

/// The bits of a kernel's option flags.
constexpr int contraction_flag = 1;
constexpr int deterministic_atomics_flag = 2;

void write_block(Encoder& encoder, const ir::Block& block, int depth) {
    Encoder::check_depth(depth);
    encoder.write_signed_list(block.parameters);
    encoder.write_list(block.instrs, [&](const ir::Instr& instr) {
        encoder.write_unsigned(static_cast<int>(instr.op));
        encoder.write_signed_list(instr.operands);
        encoder.write_signed_list(instr.results);
        encoder.write_list(instr.blocks,
                           [&](const ir::Block& nested) { write_block(encoder, nested, depth + 1); });
        const auto [id, index, bits] = instr.attributes.encode();
        encoder.write_unsigned(id);
        encoder.write_unsigned(index);
        encoder.write_unsigned(bits);
        encoder.write_unsigned(instr.line);
    });
}

void write_function(Encoder& encoder, const ir::Function& function) {
    encoder.write_string(function.name);
    encoder.write_list(function.symbols, [&](const ir::Symbol& symbol) {
        encoder.write_string(symbol.name);
        encoder.write_unsigned(static_cast<int>(symbol.kind));
        encoder.write_type(symbol.type);
        encoder.write_unsigned(symbol.rank);
        encoder.write_unsigned(symbol.writable ? 1 : 0);
        encoder.write_signed_list(symbol.shape);
    });
    encoder.write_list(function.types, [&](Scalar type) { encoder.write_unsigned(static_cast<int>(type)); });
    encoder.write_list(function.lines, [&](const ir::SourceLine& source) {
        // Only the file name is saved, because the directory would disclose the saving machine's paths.
        encoder.write_string(source.file.substr(source.file.rfind('/') + 1));
        encoder.write_signed(source.line);
    });
    encoder.write_list(function.texts, [&](const std::string& text) { encoder.write_string(text); });
    encoder.write_unsigned(function.tid_rank);
    encoder.write_unsigned(function.accepts_any_launch_rank ? 1 : 0);
    encoder.write_unsigned((function.allows_contraction ? contraction_flag : 0) |
                           (function.has_deterministic_atomics ? deterministic_atomics_flag : 0));
    write_block(encoder, function.body, 0);
}

class FunctionReader {
public:
    FunctionReader(Decoder& decoder, const std::vector<Op>& opcodes) : decoder_(decoder), opcodes_(opcodes) {}

    ir::Function read() && {
        function_.name = decoder_.read_string();
        function_.symbols = decoder_.read_list([&] { return read_symbol(); });
        function_.types =
            decoder_.read_list([&] { return static_cast<Scalar>(decoder_.read_index(scalar_count)); });
        function_.lines = decoder_.read_list([&] {
            return ir::SourceLine{std::string(decoder_.read_string()),
                                  static_cast<int>(decoder_.read_signed(INT32_MIN, INT32_MAX))};
        });
        function_.texts = decoder_.read_list([&] { return std::string(decoder_.read_string()); });
        function_.tid_rank = decoder_.read_index(max_rank + 1);
        function_.accepts_any_launch_rank = decoder_.read_flag();
        const int flags = decoder_.read_index((contraction_flag | deterministic_atomics_flag) + 1);
        function_.allows_contraction = (flags & contraction_flag) != 0;
        function_.has_deterministic_atomics = (flags & deterministic_atomics_flag) != 0;
        function_.body = read_block(0);
        try {
            ir::verify(function_);
        } catch (const InternalError& error) {
            Decoder::throw_corrupt(error.reason());
        }
        ir::for_each_instr(function_.body, [&](const ir::Instr& instr) { check_instruction(instr); });
        return std::move(function_);
    }

private:
    ir::Symbol read_symbol() {
        ir::Symbol symbol{
            std::string(decoder_.read_string()),
            static_cast<SymbolKind>(decoder_.read_index(static_cast<int>(SymbolKind::Local) + 1)),
            decoder_.read_type(),
            decoder_.read_index(max_rank + 1),
            decoder_.read_flag(),
            decoder_.read_list(
                [&] { return static_cast<int>(decoder_.read_signed(1, ir::max_local_bytes)); })};
        const bool is_local = symbol.kind == SymbolKind::Local;
        const bool is_indexed = symbol.kind != SymbolKind::Scalar && symbol.kind != SymbolKind::PerRow;
        Decoder::require(
            (symbol.rank > 0) == is_indexed && std::ssize(symbol.shape) == (is_local ? symbol.rank : 0) &&
                (symbol.kind != SymbolKind::Row || symbol.rank <= 2) &&
                (symbol.kind != SymbolKind::Scalar || !symbol.writable),
            "kernel symbol \"{}\" has a rank ({}), shape or access mode that is invalid for its kind",
            symbol.name, symbol.rank);
        Decoder::require(is_local || local_bytes_ == 0, "kernel parameter \"{}\" follows a local array",
                         symbol.name);
        double bytes = is_local ? symbol.type.size() : 0;
        std::ranges::for_each(symbol.shape, [&](int extent) { bytes *= extent; });
        local_bytes_ += bytes;
        Decoder::require(local_bytes_ <= ir::max_local_bytes,
                         "a kernel has {} bytes of local arrays; the maximum is {}", local_bytes_,
                         ir::max_local_bytes);
        return symbol;
    }

    ir::Values read_values() {
        return decoder_.read_list([&] {
            return static_cast<ir::ValueId>(decoder_.read_signed(0, std::ssize(function_.types) - 1));
        });
    }

    ir::Block read_block(int depth) {
        Decoder::check_depth(depth);
        return {read_values(), decoder_.read_list([&] {
            return ir::Instr{
                opcodes_[decoder_.read_index(opcodes_.size())],
                read_values(),
                read_values(),
                decoder_.read_list([&] { return read_block(depth + 1); }),
                ir::Attributes::decode({decoder_.read_index(INT32_MAX), decoder_.read_index(INT32_MAX),
                                        decoder_.read_unsigned()}),
                decoder_.read_index(function_.lines.size())};
        })};
    }

    /// Checks the invariants that `ir::verify` omits, because they apply only before lowering or the builder
    /// guarantees them.
    void check_instruction(const ir::Instr& instr) const {
        Decoder::require(!ir::is_lowered_only(instr.op), "opcode {} is valid only in lowered kernels",
                         ir::get_op_info(instr.op).name);
        if (instr.op == Op::Constant) {
            const Scalar type = function_.types[instr.result()];
            const int width = type == Scalar::Bool ? 1 : 8 * get_scalar_size(type);
            Decoder::require(width == 64 || instr.bits() >> width == 0,
                             "constant {:#x} does not fit in {} bits", instr.bits(), width);
        } else if (instr.op == Op::Convert || instr.op == Op::Bitcast || instr.op == Op::Print) {
            Decoder::require(is_traceable(instr), "the operand types of a {} instruction are invalid",
                             ir::get_op_info(instr.op).name);
        }
    }

    /// Returns true if the builder emits the same instruction for these operand types. In particular, a
    /// format string that does not match its arguments must never reach `printf`.
    bool is_traceable(const ir::Instr& instr) const {
        ir::Function scratch_function;
        ir::Builder builder(scratch_function, {});
        std::vector<dynamic::Value> operands;
        for (const ir::ValueId operand : instr.operands) {
            operands.push_back(
                dynamic::load_argument(dynamic::add_parameter({.type = function_.types[operand]})));
        }
        if (instr.op == Op::Print) {
            dynamic::print(function_.texts[instr.text()], operands);
        } else if (instr.op == Op::Convert) {
            dynamic::convert(operands[0], function_.types[instr.result()]);
        } else {
            dynamic::bitcast(operands[0], function_.types[instr.result()]);
        }
        const std::vector<ir::Instr> traced = builder.take_instructions();
        return traced.size() == operands.size() + 1 && traced.back().op == instr.op &&
               (instr.op != Op::Print || scratch_function.texts.back() == function_.texts[instr.text()]);
    }

    Decoder& decoder_;
    const std::vector<Op>& opcodes_;
    ir::Function function_;
    double local_bytes_ = 0;
};

} // namespace

void write_kernels(Encoder& encoder, const std::vector<const ir::TracedFunction*>& kernels) {
    encoder.write_list(all_opcodes, [&](Op op) { encoder.write_string(ir::get_op_info(op).name); });
    encoder.write_list(kernels, [&](const ir::TracedFunction* kernel) { write_function(encoder, *kernel); });
}

std::vector<AnyKernel> read_kernels(Decoder& decoder) {
    const std::vector<Op> opcodes = decoder.read_list([&] {
        const auto* found = std::ranges::find(all_opcodes, decoder.read_string(),
                                              [](Op op) { return ir::get_op_info(op).name; });
        Decoder::require(found != all_opcodes.end(), "it has an unknown opcode");
        return *found;
    });
    return decoder.read_list([&] { return AnyKernel(FunctionReader(decoder, opcodes).read()); });
}

} // namespace weft::runtime::saved
