#include "codegen/cuda/body.hpp"

#include "codegen/passes/rewrite.hpp"

#include <weft/dsl/error.hpp>
#include <weft/dsl/join_text.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <format>
#include <ranges>
#include <utility>

namespace weft::codegen::cuda {
namespace {

using ir::Op;

std::string format_value_name(ir::ValueId value) {
    return std::format("v{}", value);
}

const char* get_word_type_name(Scalar type) {
    return get_scalar_size(type) == 4 ? "u32" : "u64";
}

/// How the source declares and accesses the elements of the array that is symbol `index`.
class ElementLayout {
public:
    ElementLayout(const LoweredKernel& kernel, std::size_t index)
        : array_(kernel.function.symbols[index]),
          layout_(kernel.get_layout(ir::SymbolId(static_cast<int>(index)))),
          is_wide_(layout_.aligned && array_.type.component_count > 4) {}

    /// Whether one load or store accesses a whole element. Otherwise the element is declared as bytes and
    /// accessed one scalar at a time.
    bool is_single_access() const {
        return !layout_.strided && array_.type.kind != TypeKind::Struct &&
               (array_.type.component_count <= 4 || is_wide_);
    }

    std::string get_type() const {
        return is_single_access()
                   ? (is_wide_ ? "Aligned" : "") + format_element_type(array_.type)
                   : std::format("Bytes<{}, {}>", layout_.offset_unit, array_.type.alignment());
    }

    std::string get_pointer_type() const { return (array_.writable ? "" : "const ") + get_type() + "*"; }

private:
    const ir::Symbol& array_;
    ArrayLayout layout_;
    bool is_wide_;
};

/// Escapes every character except letters, digits, '_', ' ' and '%', so that `text` cannot inject code.
std::string format_string_literal(std::string_view text) {
    std::string literal = "\"";
    for (const char c : text) {
        const bool is_verbatim =
            sanitize_identifier({&c, 1}) == std::string_view(&c, 1) || c == ' ' || c == '%';
        literal += is_verbatim ? std::string{c} : std::format("\\{:03o}", static_cast<unsigned char>(c));
    }
    return literal + '"';
}

/// Returns the format string of a pure operation: {0}, {1} and {2} are its operands, {3} its result type, {4}
/// the unsigned type of that size (for wrapping arithmetic), and {5} the suffix of a math function.
const char* get_op_pattern(Op op, Scalar operand) {
    const bool is_floating_point = is_float(operand);
    switch (op) {
        case Op::Neg: return is_floating_point ? "-{0}" : "({3})(0 - ({4}){0})";
        case Op::Abs: return is_floating_point ? "fabs{5}({0})" : "{0} < 0 ? ({3})(0 - ({4}){0}) : {0}";
        case Op::Add: return is_floating_point ? "{0} + {1}" : "({3})(({4}){0} + ({4}){1})";
        case Op::Sub: return is_floating_point ? "{0} - {1}" : "({3})(({4}){0} - ({4}){1})";
        case Op::Mul: return is_floating_point ? "{0} * {1}" : "({3})(({4}){0} * ({4}){1})";
        case Op::Div: return "{0} / {1}";
        case Op::Rem: return is_floating_point ? "fmod{5}({0}, {1})" : "{0} % {1}";
        case Op::Min:
            return is_floating_point ? "{0} < {1} || {1} != {1} ? {0} : {1}" : "{0} < {1} ? {0} : {1}";
        case Op::Max:
            return is_floating_point ? "{0} > {1} || {1} != {1} ? {0} : {1}" : "{0} > {1} ? {0} : {1}";
        case Op::Fma: return "fma{5}({0}, {1}, {2})";
        case Op::Sqrt: return "sqrt{5}({0})";
        case Op::Floor: return "floor{5}({0})";
        case Op::Ceil: return "ceil{5}({0})";
        case Op::Trunc: return "trunc{5}({0})";
        case Op::Rint: return "rint{5}({0})";
        case Op::Not: return operand == Scalar::Bool ? "!{0}" : "~{0}";
        case Op::And: return "{0} & {1}";
        case Op::Or: return "{0} | {1}";
        case Op::Xor: return "{0} ^ {1}";
        case Op::Shl: return "({3})(({4}){0} << {1})";
        case Op::Shr: return "{0} >> {1}";
        case Op::Wrap: return "wrap_index({0}, {1})";
        case Op::FromEnd: return "resolve_negative_index({0}, {1})";
        case Op::Eq: return "{0} == {1}";
        case Op::Ne: return "{0} != {1}";
        case Op::Lt: return "{0} < {1}";
        case Op::Le: return "{0} <= {1}";
        case Op::Select: return "{0} ? {1} : {2}";
        case Op::Convert: return "({3}){0}";
        case Op::Bitcast: return "bit_cast<{3}>({0})";
        default:
            throw InternalError("no CUDA code pattern for opcode " + std::string(ir::get_op_info(op).name));
    }
}

/// Like `get_op_pattern`, for an atomic operation. {0} is the address.
const char* get_atomic_pattern(Op op, Scalar type) {
    switch (op) {
        case Op::AtomicAdd:
            return is_float(type) ? "atomic_add({0}, {1})" : "({3})atomicAdd(({4}*){0}, ({4}){1})";
        case Op::AtomicMin: return "atomicMin({0}, {1})";
        case Op::AtomicMax: return "atomicMax({0}, {1})";
        case Op::AtomicAnd: return "({3})atomicAnd(({4}*){0}, ({4}){1})";
        case Op::AtomicOr: return "({3})atomicOr(({4}*){0}, ({4}){1})";
        case Op::AtomicXor: return "({3})atomicXor(({4}*){0}, ({4}){1})";
        case Op::AtomicExchange: return "bit_cast<{3}>(atomicExch(({4}*){0}, bit_cast<{4}>({1})))";
        default:
            return get_scalar_size(type) < 4
                       ? "atomic_cas_subword({0}, {1}, {2})"
                       : "bit_cast<{3}>(atomicCAS(({4}*){0}, bit_cast<{4}>({1}), bit_cast<{4}>({2})))";
    }
}

class BodyWriter {
public:
    explicit BodyWriter(const LoweredKernel& kernel)
        : kernel_(kernel), function_(kernel.function), definitions_(function_),
          use_counts_(ir::count_uses(function_)) {}

    std::string write(const std::string& name) && {
        text_ = std::format(
            "\nWEFT_INLINE void {}(Fault* fault, i32 launch, i32 lane, i32 row, i32 auxiliary", name);
        for (std::size_t s = 0; s < kernel_.slots.size(); ++s) {
            const ir::Symbol& symbol = function_.symbols[s];
            if (is_body_parameter(kernel_.slots[s])) {
                text_ += std::format(",\n        {} {}",
                                     symbol.rank > 0 ? ElementLayout(kernel_, s).get_pointer_type()
                                                     : to_string(symbol.type),
                                     format_symbol_name(s));
            }
        }
        text_ += ") {\n";
        for (std::size_t s = 0; s < function_.symbols.size(); ++s) {
            if (const ir::Symbol& symbol = function_.symbols[s]; symbol.kind == ir::SymbolKind::Local) {
                write_line("{} {}[{}];", ElementLayout(kernel_, s).get_type(), format_symbol_name(s),
                           symbol.get_element_count());
            }
        }
        // All bounds checks branch to one `report_fault` call, which reduces code size.
        write_line("i32 site, index, extent;");
        write_line("{{");
        write_nested(function_.body, nullptr);
        write_line("}}");
        return std::move(text_) +
               "failed:\n    report_fault(fault, launch, site, index, extent, lane, row);\n}\n";
    }

private:
    template <class... Args>
    void write_line(std::format_string<Args...> format, Args&&... args) {
        text_.append(4 * depth_, ' ');
        text_ += std::format(format, std::forward<Args>(args)...) + '\n';
    }

    std::string format_symbol_name(std::size_t symbol) const {
        return std::format("a{}_{}", symbol, sanitize_identifier(function_.symbols[symbol].name));
    }
    std::string format_value_type(ir::ValueId value) const { return to_string(function_.types[value]); }
    void define_value(ir::ValueId value, std::string_view expression) {
        write_line("const {} {} = {};", format_value_type(value), format_value_name(value), expression);
    }

    void define_from_pattern(const char* format, const ir::Instr& instr, const std::string& first) {
        const Scalar type = function_.types[instr.result()];
        const std::string second =
            format_value_name(instr.operands[std::min<std::size_t>(1, instr.operands.size() - 1)]);
        const std::string third = format_value_name(instr.operands.back());
        const std::string result_type = to_string(type);
        const std::string_view unsigned_type = get_word_type_name(type);
        const std::string_view suffix = type == Scalar::F32 ? "f" : "";
        define_value(instr.result(),
                     std::vformat(format, std::make_format_args(first, second, third, result_type,
                                                                unsigned_type, suffix)));
    }

    /// If one operand is a constant other than zero or NaN, `fminf` and `fmaxf` match the IR's semantics.
    const char* get_pattern(const ir::Instr& instr) const {
        const Scalar type = function_.types[instr.operands[0]];
        const auto is_nonzero_number = [&](ir::ValueId operand) {
            const std::optional<std::uint64_t> bits = definitions_.get_constant_bits(operand);
            return bits && std::abs(std::bit_cast<float>(static_cast<std::uint32_t>(*bits))) > 0;
        };
        if ((instr.op == Op::Min || instr.op == Op::Max) && type == Scalar::F32 &&
            std::ranges::any_of(instr.operands, is_nonzero_number)) {
            return instr.op == Op::Min ? "fminf({0}, {1})" : "fmaxf({0}, {1})";
        }
        return get_op_pattern(instr.op, type);
    }

    /// Pure operations cannot trap, so checks that only pure operations separate share one branch.
    void write_checks(const std::vector<const ir::Instr*>& checks) {
        if (checks.empty()) {
            return;
        }
        const auto format_test = [](const ir::Instr* check) {
            return std::format("((u32){} >= (u32){})", format_value_name(check->operands[0]),
                               format_value_name(check->operands[1]));
        };
        write_line("if (__builtin_expect({}, 0)) {{",
                   join_text(checks | std::views::transform(format_test), " | "));
        for (const ir::Instr* check : checks | std::views::reverse) {
            write_line("    {}site = {}, index = {}, extent = {};",
                       check == checks.back() ? "" : "if " + format_test(check) + ' ', int{check->site()},
                       format_value_name(check->operands[0]), format_value_name(check->operands[1]));
        }
        write_line("    goto failed;");
        write_line("}}");
    }

    void write_collective(const ir::Instr& instr) {
        const int lane_count = kernel_.variant.lanes_per_thread;
        if (instr.op == Op::SyncLanes) {
            return write_line("__syncwarp(get_lane_mask<{}>());", lane_count);
        }
        define_value(instr.result(),
                     instr.op == Op::Shuffle
                         ? std::format("shuffle<{}>({}, {})", lane_count,
                                       format_value_name(instr.operands[0]),
                                       format_value_name(instr.operands[1]))
                         : std::format("vote_any<{}>({})", lane_count, format_value_name(instr.operands[0])));
    }

    void write_nested(const ir::Block& block, const ir::Instr* parent) {
        ++depth_;
        write(block, parent);
        --depth_;
    }

    void write(const ir::Block& block, const ir::Instr* parent) {
        std::vector<const ir::Instr*> pending_checks;
        for (const ir::Instr& instr : block.instrs) {
            if (instr.op != Op::LoweredCheck && ir::get_op_info(instr.op).effect != ir::Effect::Pure) {
                write_checks(std::exchange(pending_checks, {}));
            }
            switch (instr.op) {
                case Op::Constant:
                    define_value(instr.result(),
                                 format_literal(function_.types[instr.result()], instr.bits()));
                    break;
                case Op::Argument: define_value(instr.result(), format_symbol_name(instr.symbol())); break;
                case Op::Tid: {
                    // A block processes one row at a time, so the group coordinate equals the row.
                    constexpr std::array<const char*, coordinate_count> coordinates{"lane", "row", "row",
                                                                                    "auxiliary"};
                    define_value(instr.result(), coordinates.at(instr.dimension()));
                    break;
                }
                case Op::LoweredCheck: pending_checks.push_back(&instr); break;
                case Op::Shuffle:
                case Op::AnyLane:
                case Op::SyncLanes: write_collective(instr); break;
                case Op::Print: write_print(instr); break;
                case Op::If: write_if(instr); break;
                case Op::Loop: write_loop(instr); break;
                case Op::Yield:
                case Op::Continue:
                case Op::Break:
                case Op::Return: write_jump(instr, parent); break;
                default:
                    if (ir::is_access(instr.op)) {
                        write_access(instr);
                    } else {
                        define_from_pattern(get_pattern(instr), instr, format_value_name(instr.operands[0]));
                    }
            }
        }
    }

    void write_print(const ir::Instr& instr) {
        std::string arguments = format_string_literal(function_.texts[instr.text()]);
        for (const ir::ValueId operand : instr.operands) {
            arguments += ", " + format_value_name(operand);
        }
        write_line("printf({});", arguments);
    }

    /// Whether `value` is warp-uniform and loop-invariant. The search follows at most `depth` definitions.
    bool is_warp_uniform(ir::ValueId value, int depth = 6) const {
        const ir::Instr* definition = definitions_.find(value);
        return definition != nullptr && depth > 0 &&
               ir::get_op_info(definition->op).effect == ir::Effect::Pure &&
               (definition->op != Op::Tid || (kernel_.variant.kind == ir::LaunchKind::EachElement &&
                                              definition->dimension() != lane_coordinate)) &&
               std::ranges::all_of(definition->operands,
                                   [&](ir::ValueId operand) { return is_warp_uniform(operand, depth - 1); });
    }

    void write_access(const ir::Instr& instr) {
        const ir::Symbol& array = function_.symbols[instr.symbol()];
        const ElementLayout layout(kernel_, instr.symbol());
        const ComponentLayout first = array.type.get_component_layout(instr.component());
        std::string element =
            std::format("{}[{}]", format_symbol_name(instr.symbol()), format_value_name(instr.operands[0]));
        const auto format_component = [&](std::size_t k) {
            if (!layout.is_single_access()) {
                return std::format("(({}*)&{})[{}]", format_element_type(first.scalar), element,
                                   (first.offset / get_scalar_size(first.scalar)) + k);
            }
            return array.type.component_count == 1 ? element
                                                   : std::format("{}.c[{}]", element, instr.component() + k);
        };
        const auto is_vector_vector = [&](std::size_t count) {
            return layout.is_single_access() && count > 1 &&
                   std::cmp_equal(count, array.type.component_count);
        };
        std::vector<std::string> values;
        std::transform(instr.operands.begin() + 1, instr.operands.end(), std::back_inserter(values),
                       format_value_name);

        if (instr.op == Op::Load) {
            if (is_vector_vector(instr.results.size())) {
                write_line("const {} vector_{} = {};", layout.get_type(), format_value_name(instr.result()),
                           element);
                element = "vector_" + format_value_name(instr.result());
            }
            for (std::size_t k = 0; k < instr.results.size(); ++k) {
                define_value(instr.results[k], format_component(k));
            }
        } else if (instr.op == Op::AtomicAdd && is_float(first.scalar) && use_counts_[instr.result()] == 0 &&
                   is_warp_uniform(instr.operands[0])) {
            write_line("atomic_add_per_warp(&{}, {});", format_component(0), values[0]);
        } else if (instr.op != Op::Store) {
            define_from_pattern(get_atomic_pattern(instr.op, first.scalar), instr, '&' + format_component(0));
        } else if (is_vector_vector(values.size())) {
            write_line("{} = {}{{{{{}}}}};", element, layout.get_type(), join_text(values, ", "));
        } else {
            for (std::size_t k = 0; k < values.size(); ++k) {
                write_line("{} = {};", format_component(k), values[k]);
            }
        }
    }

    void declare_results(const ir::Instr& instr) {
        for (const ir::ValueId result : instr.results) {
            write_line("{} {};", format_value_type(result), format_value_name(result));
        }
    }

    void write_if(const ir::Instr& instr) {
        declare_results(instr);
        write_line("if ({}) {{", format_value_name(instr.operands[0]));
        for (const ir::Block& arm : instr.blocks) {
            write_nested(arm, &instr);
            write_line("{}", &arm == instr.blocks.data() ? "} else {" : "}");
        }
    }

    /// Each loop-carried value has a separate `next_` variable, because the back edge is a parallel copy.
    void write_loop(const ir::Instr& instr) {
        const ir::Values& parameters = instr.blocks[0].parameters;
        declare_results(instr);
        for (std::size_t k = 0; k < parameters.size(); ++k) {
            write_line("{} next_{} = {};", format_value_type(parameters[k]), format_value_name(parameters[k]),
                       format_value_name(instr.operands[k]));
        }
        if (kernel_.variant.lanes_per_thread > 1) {
            // Distributed loops are already unrolled, and their serial fallbacks run only after a fault.
            write_line("#pragma unroll 1");
        }
        write_line("for (;;) {{");
        ++depth_;
        for (const ir::ValueId parameter : parameters) {
            define_value(parameter, "next_" + format_value_name(parameter));
        }
        loops_.push_back({&instr, label_count_++});
        write(instr.blocks[0], &instr);
        --depth_;
        write_line("}}{}",
                   loops_.back().needs_label ? std::format(" loop_exit{}:;", loops_.back().label) : "");
        loops_.pop_back();
    }

    void write_assignments(const char* prefix, const ir::Values& destinations, const ir::Values& sources) {
        for (std::size_t k = 0; k < destinations.size(); ++k) {
            write_line("{}{} = {};", prefix, format_value_name(destinations[k]),
                       format_value_name(sources[k]));
        }
    }

    void write_jump(const ir::Instr& jump, const ir::Instr* parent) {
        if (jump.op == Op::Yield) {
            return write_assignments("", parent->results, jump.operands);
        }
        if (jump.op == Op::Return) {
            return write_line("return;");
        }
        OpenLoop& loop = loops_[loops_.size() - 1 - jump.outer_loop_count()];
        if (jump.op == Op::Continue) {
            write_assignments("next_", loop.instr->blocks[0].parameters, jump.operands);
            return write_line("continue;");
        }
        write_assignments("", loop.instr->results, jump.operands);
        loop.needs_label |= jump.outer_loop_count() > 0;
        write_line("{};",
                   jump.outer_loop_count() > 0 ? std::format("goto loop_exit{}", loop.label) : "break");
    }

    struct OpenLoop {
        const ir::Instr* instr;
        int label;
        bool needs_label = false;
    };

    const LoweredKernel& kernel_;
    const ir::Function& function_;
    Definitions definitions_;
    std::vector<int> use_counts_;
    std::string text_;
    std::size_t depth_ = 1;
    std::vector<OpenLoop> loops_;
    int label_count_ = 0;
};

} // namespace

std::string format_element_type(Type type) {
    const std::string scalar = type.scalar == Scalar::Bool ? "u8" : to_string(type.scalar);
    return type.component_count == 1 ? scalar : std::format("Vec<{}, {}>", scalar, type.component_count);
}

Constant find_repeating_unit(const Constant& value) {
    const int word_bytes = value.type().alignment();
    const int size = value.type().size();
    const bool is_uniform = std::equal(value.bytes() + word_bytes, value.bytes() + size, value.bytes());
    return {is_uniform ? get_unsigned_type(word_bytes)
                       : Type::vector(get_unsigned_type(word_bytes), size / word_bytes),
            value.bytes()};
}

std::string format_literal(Scalar type, std::uint64_t bits) {
    if (type == Scalar::Bool) {
        return bits != 0 ? "true" : "false";
    }
    if (is_integer(type) || type == Scalar::F16) {
        return bits <= INT8_MAX || (bits <= INT32_MAX && get_scalar_size(type) >= 4)
                   ? std::to_string(bits)
                   : std::format("({}){:#x}ull", to_string(type), bits);
    }
    const bool is_f32 = type == Scalar::F32;
    const auto single = std::bit_cast<float>(static_cast<std::uint32_t>(bits));
    const double number = is_f32 ? single : std::bit_cast<double>(bits);
    if (bits == 0 || (is_f32 ? std::isnormal(single) : std::isnormal(number))) {
        return std::format("{}0x{:a}{}", number < 0 ? "-" : "", std::abs(number), is_f32 ? "f" : "");
    }
    return std::format("bit_cast<{}>({:#x}ull)", to_string(type), bits);
}

std::string sanitize_identifier(std::string_view text) {
    constexpr std::size_t max_length = 48;
    std::string name(text.substr(0, max_length));
    std::ranges::replace_if(name, [](char c) {
        return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9');
    }, '_');
    return name;
}

bool is_body_parameter(const Slot& slot) {
    return slot.field != Slot::Field::Unused && slot.field != Slot::Field::Size;
}

std::string generate_body_function(const LoweredKernel& kernel, const std::string& name) {
    return BodyWriter(kernel).write(name);
}

std::string generate_body_call(const LoweredKernel& kernel, const std::string& name,
                               const BodyArguments& arguments) {
    std::string call = std::format("{}(fault, (i32){}, {}, {}, {}", name, arguments.launch, arguments.lane,
                                   arguments.row, arguments.auxiliary);
    for (std::size_t s = 0; s < kernel.slots.size(); ++s) {
        const ir::Symbol& symbol = kernel.function.symbols[s];
        if (is_body_parameter(kernel.slots[s])) {
            call +=
                symbol.rank > 0
                    ? std::format(", ({}){}", ElementLayout(kernel, s).get_pointer_type(), arguments.slots[s])
                    : std::format(", bit_cast<{}>({})", to_string(symbol.type), arguments.slots[s]);
        }
    }
    return call + ");";
}

} // namespace weft::codegen::cuda
