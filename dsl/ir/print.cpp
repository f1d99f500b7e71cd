#include <weft/dsl/ir.hpp>
#include <weft/dsl/join_text.hpp>

#include <bit>
#include <cmath>
#include <format>
#include <span>

namespace weft::ir {
namespace {

std::string format_literal(Scalar type, std::uint64_t bits) {
    const auto low = static_cast<std::uint32_t>(bits);
    const auto format_float = [&](auto x) {
        return std::isnan(x) ? std::format("nan({:#x})", bits) : std::format("{}", x);
    };
    switch (type) {
        case Scalar::Bool: return bits != 0 ? "true" : "false";
        case Scalar::F16: return std::format("{:#x}", low);
        case Scalar::I32: return std::format("{}", static_cast<std::int32_t>(low));
        case Scalar::I64: return std::format("{}", static_cast<std::int64_t>(bits));
        case Scalar::F32: return format_float(std::bit_cast<float>(low));
        case Scalar::F64: return format_float(std::bit_cast<double>(bits));
        default: return std::format("{}", bits);
    }
}

std::string format_layout(Type type) {
    if (type.kind != TypeKind::Struct) {
        return to_string(type);
    }
    std::string fields;
    for (const Field& field : type.record->fields) {
        fields += std::format("{} at {}, ", format_layout(field.type), field.offset);
    }
    return std::format("{{{}size {}}}", fields, type.size());
}

std::string format_declaration(const Symbol& symbol) {
    const std::string element = (symbol.writable ? "" : "const ") + format_layout(symbol.type);
    switch (symbol.kind) {
        case SymbolKind::Array: return std::format("array<{}, {}>", element, symbol.rank);
        case SymbolKind::Row: return std::format("row<{}, {}>", element, symbol.rank);
        case SymbolKind::PerRow: return std::format("per_row<{}>", element);
        case SymbolKind::Local: return std::format("local<{}>[{}]", element, join_text(symbol.shape, ", "));
        default: return format_layout(symbol.type);
    }
}

class Printer {
public:
    explicit Printer(const Function& function) : function_(function), numbers_(function.types.size(), -1) {}

    std::string print() {
        text_ = std::format("kernel {}{}\n", function_.name, function_.arrays_overlap ? "" : " (no overlap)");
        for (std::size_t s = 0; s < function_.symbols.size(); ++s) {
            text_ += std::format("  {}: {}\n", format_symbol(static_cast<int>(s)),
                                 format_declaration(function_.symbols[s]));
        }
        print(function_.body, 0);
        return text_ + '\n';
    }

private:
    /// Values are renumbered in order of appearance, so the text does not depend on instructions that passes
    /// removed.
    std::string format_value(ValueId value) {
        if (numbers_[value] < 0) {
            numbers_[value] = next_number_++;
        }
        return std::format("%{}", numbers_[value]);
    }

    std::string format_values(std::span<const ValueId> values, bool with_types = false) {
        std::string text;
        for (const ValueId value : values) {
            text += (text.empty() ? "" : ", ") + format_value(value);
            text += with_types ? ": " + to_string(function_.types[value]) : "";
        }
        return text;
    }

    std::string format_symbol(int index) const {
        return std::format("{}@{}", function_.symbols[index].name, index);
    }

    std::string format_access(const Instr& instr) {
        const Symbol& array = function_.symbols[instr.symbol()];
        const std::span operands(instr.operands);
        std::string text =
            std::format("{}[{}]", format_symbol(instr.symbol()), format_values(operands.first(array.rank)));
        text += instr.component() > 0 ? std::format(".{}", instr.component()) : "";
        text += instr.op != Op::Load ? ", " + format_values(operands.subspan(array.rank)) : "";
        return text;
    }

    std::string format_operands(const Instr& instr) {
        switch (instr.op) {
            case Op::Constant: return format_literal(function_.types[instr.result()], instr.bits());
            case Op::Argument: return std::format("{}.{}", format_symbol(instr.symbol()), instr.component());
            case Op::Extent: return std::format("{}.{}", format_symbol(instr.symbol()), instr.dimension());
            case Op::Capacity: return format_symbol(instr.symbol());
            case Op::Resize:
                return std::format("{}, {}", format_symbol(instr.symbol()), format_values(instr.operands));
            case Op::Tid: return std::format("{}", instr.dimension());
            case Op::Check:
                return std::format("{} ({:?})", format_values(instr.operands), function_.texts[instr.text()]);
            case Op::LoweredCheck:
                return std::format("{} (site {})", format_values(instr.operands), int{instr.site()});
            case Op::Print:
                return std::format("{:?} {}", function_.texts[instr.text()], format_values(instr.operands));
            case Op::Break:
                return format_values(instr.operands) +
                       (instr.outer_loop_count() > 0 ? std::format(" (+{})", instr.outer_loop_count()) : "");
            case Op::Loop: {
                const std::string parameters = format_values(instr.blocks[0].parameters, true);
                return parameters.empty() ? ""
                                          : std::format("{} = {}", parameters, format_values(instr.operands));
            }
            default: return is_access(instr.op) ? format_access(instr) : format_values(instr.operands);
        }
    }

    void print(const Block& block, std::size_t depth) {
        text_ += "{\n";
        for (const Instr& instr : block.instrs) {
            text_.append(2 * (depth + 1), ' ');
            text_ += instr.results.empty() ? "" : format_values(instr.results, true) + " = ";
            text_ += get_op_info(instr.op).name;
            const std::string operand_text = format_operands(instr);
            text_ += operand_text.empty() ? "" : ' ' + operand_text;
            for (const Block& nested : instr.blocks) {
                text_ += &nested == instr.blocks.data() ? " " : " else ";
                print(nested, depth + 1);
            }
            text_ += '\n';
        }
        text_.append(2 * depth, ' ');
        text_ += '}';
    }

    const Function& function_;
    std::vector<int> numbers_;
    int next_number_ = 0;
    std::string text_;
};

} // namespace

std::string to_string(const Function& function) {
    return Printer(function).print();
}

} // namespace weft::ir
