#include "tests/support/random_kernel.hpp"

#include "codegen/lower.hpp"
#include "tests/support/harness.hpp"

#include <weft/dsl/builder.hpp>

#include <bit>
#include <cmath>
#include <numeric>
#include <utility>

namespace weft::test {
namespace {

using dynamic::ArrayRef;
using dynamic::ElementRef;
using dynamic::Value;
using ir::Op;
using ir::SymbolKind;

constexpr std::array scalars{Scalar::Bool, Scalar::I32, Scalar::I32, Scalar::I32, Scalar::U32,
                             Scalar::I64,  Scalar::U64, Scalar::F32, Scalar::F32, Scalar::F64,
                             Scalar::I8,   Scalar::U16, Scalar::F16};

/// Returns mostly small values, so that branches diverge, and an edge case with probability 12%.
Constant make_random_constant(Random& random, Scalar type) {
    constexpr std::array<double, 10> reals{-0.0, 0.5,   -2.5, HUGE_VAL, -HUGE_VAL,
                                           NAN,  1e-42, 3e9,  -1e19,    1e30};
    constexpr std::array<std::int64_t, 8> integers{-1,        31,        32,        64,
                                                   INT32_MIN, INT32_MAX, INT64_MIN, INT64_MAX};
    const bool is_edge_case = random.draw_bool(12);
    const double real = is_edge_case ? random.choose(reals) : random.draw_real(-8, 8);
    const std::int64_t integer = is_edge_case ? random.choose(integers) : random.draw_int(24) - 6;
    switch (type) {
        case Scalar::Bool: return Constant(random.draw_bool(50));
        case Scalar::F16: return Constant(half(real));
        case Scalar::F32: return Constant(static_cast<float>(real));
        case Scalar::F64: return Constant(real);
        default: return {type, &integer};
    }
}

HostArray make_random_array(Random& random, Type type, const Shape& shape) {
    HostArray array{type, shape};
    const std::int64_t count =
        std::accumulate(shape.begin(), shape.end(), std::int64_t{type.component_count}, std::multiplies());
    for (std::int64_t k = 0; k < count; ++k) {
        const Constant value = make_random_constant(random, type.scalar);
        array.bytes.insert(array.bytes.end(), value.bytes(), value.bytes() + get_scalar_size(type.scalar));
    }
    return array;
}

/// Each random draw is a separate statement. Argument evaluation order is unspecified, and a seed must give
/// the same kernel with every C++ compiler.
class KernelGenerator {
public:
    KernelGenerator(Random& random, RandomCase& result) : random_(random), case_(result) {}

    void generate() {
        declare_parameters();
        for (const Scalar type : scalars) {
            variables_.emplace_back(generate_expression(type, 1));
        }
        locals_.push_back(ArrayRef::create_local(choose_type(), {1 + random_.draw_int(5)}, {}));
        generate_block(4, 8);
        for (const ArrayRef& output : outputs_) {
            generate_output_store(output, true);
        }
    }

private:
    Type choose_type() {
        const Scalar scalar = random_.choose(scalars);
        return scalar == Scalar::Bool || random_.draw_bool(50)
                   ? scalar
                   : Type::vector(scalar, 2 + random_.draw_int(5));
    }

    static Type get_array_type(const ArrayRef& array) {
        return ir::Builder::current().function().symbols[array.symbol()].type;
    }
    static int get_array_rank(const ArrayRef& array) {
        return ir::Builder::current().function().symbols[array.symbol()].rank;
    }

    ArrayRef add_array(SymbolKind kind, Type type, const Shape& shape, bool writable) {
        HostArray array = make_random_array(random_, type, shape);
        array.counts = kind == SymbolKind::Row ? case_.counts : std::vector<int>();
        case_.arguments.emplace_back(std::move(array));
        const int rank = static_cast<int>(shape.size()) - (kind == SymbolKind::Array ? 0 : 1);
        return ArrayRef(dynamic::add_parameter({{}, kind, type, rank, writable}));
    }

    void declare_parameters() {
        const bool is_grid = case_.kind == Domain::Kind::Grid;
        for (const Scalar type : scalars) {
            case_.arguments.emplace_back(make_random_constant(random_, type));
            uniforms_.push_back(dynamic::load_argument(dynamic::add_parameter({.type = type})));
            const int length = type == Scalar::Bool ? 1 : 1 + random_.draw_int(5);
            const Type element = length == 1 ? type : Type::vector(type, length);
            if (is_grid || random_.draw_bool(50)) {
                Shape shape{1 + random_.draw_int(90)};
                if (random_.draw_bool(25)) {
                    shape.insert(shape.begin(), 1 + random_.draw_int(5));
                }
                inputs_.push_back(add_array(SymbolKind::Array, element, shape, false));
            } else {
                inputs_.push_back(add_array(SymbolKind::Row, element, case_.dimensions, false));
            }
            const bool per_row = case_.kind == Domain::Kind::EachRow && random_.draw_bool(50);
            const Type output_type = random_.draw_bool(50) ? Type{type} : element;
            outputs_.push_back(per_row
                                   ? add_array(SymbolKind::PerRow, output_type, {case_.dimensions[0]}, true)
                                   : add_array(is_grid ? SymbolKind::Array : SymbolKind::Row, output_type,
                                               case_.dimensions, true));
        }
        for (const Op op : {Op::AtomicAdd, Op::AtomicMin, Op::AtomicMax, Op::AtomicXor}) {
            const Scalar type =
                random_.choose(std::array{Scalar::I32, Scalar::U32, Scalar::I64, Scalar::U64});
            accumulators_.emplace_back(op, add_array(SymbolKind::Array, {type}, {3}, true));
        }
        const int rank = static_cast<int>(case_.dimensions.size());
        for (int d = 0; is_grid && d < rank; ++d) {
            indices_.push_back(dynamic::get_thread_index(d, rank));
        }
        if (!is_grid) {
            indices_.push_back(dynamic::get_row_index());
        }
        if (case_.kind == Domain::Kind::EachElement) {
            indices_.push_back(dynamic::get_element_index());
        }
        thread_indices_ = indices_;
    }

    /// Returns an index in [0, `extent`): a thread or loop index or an arbitrary expression, optionally
    /// offset, then wrapped, clamped or reduced modulo `extent`.
    Value generate_index(const Value& extent, int depth) {
        Value index =
            random_.draw_bool(60) ? random_.choose(indices_) : generate_expression(Scalar::I32, depth - 1);
        if (random_.draw_bool(50)) {
            index = index + (random_.draw_int(7) - 3);
        }
        switch (random_.draw_int(3)) {
            case 0: return wrap(index, extent);
            case 1: return clamp(index, 0, extent - 1);
            default: return max(index, 0) % extent;
        }
    }

    ElementRef generate_element_ref(const ArrayRef& array, int depth) {
        std::vector<Value> subscripts;
        for (int d = 0; d < get_array_rank(array); ++d) {
            subscripts.push_back(generate_index(array.extent(d), depth));
        }
        return {array, subscripts, {}};
    }

    /// Returns an element of `output` that no other thread accesses.
    ElementRef generate_private_element_ref(const ArrayRef& output) {
        switch (case_.kind) {
            case Domain::Kind::Grid: return {output, thread_indices_, {}};
            case Domain::Kind::EachElement: return {output, {thread_indices_.back()}, {}};
            default: return generate_element_ref(output, 1);
        }
    }

    Value choose_component(const Value& vector) { return vector[random_.draw_int(vector.size())]; }

    Value generate_leaf(Scalar type) {
        const int choice = random_.draw_int(10);
        if (choice < 5 && !variables_.empty()) {
            for (int attempt = 0; attempt < 8; ++attempt) {
                if (const dynamic::Variable& variable = random_.choose(variables_);
                    variable.type().scalar == type) {
                    return variable.get();
                }
            }
        }
        if (choice < 7) {
            return convert(random_.choose(indices_), type);
        }
        return choice < 8 ? convert(random_.choose(uniforms_), type)
                          : Value(make_random_constant(random_, type));
    }

    /// The sign of a NaN is unspecified, so NaN bits must not reach an output.
    static Value replace_nan(const Value& x) { return is_float(x.scalar()) ? select(isnan(x), 0, x) : x; }

    Value generate_load(Scalar type, int depth) {
        switch (random_.draw_int(locals_.empty() ? 2 : 4)) {
            case 0:
            case 1:
                return convert(choose_component(generate_element_ref(random_.choose(inputs_), depth).load()),
                               type);
            case 2:
                return convert(choose_component(generate_element_ref(random_.choose(locals_), depth).load()),
                               type);
            default:
                return convert(
                    choose_component(generate_private_element_ref(random_.choose(outputs_)).load()), type);
        }
    }

    Op choose_opcode(Scalar type) {
        while (true) {
            const auto candidate = static_cast<Op>(random_.draw_int(static_cast<int>(Op::Load)));
            const Op op =
                candidate == Op::Div && is_integer(type) && random_.draw_bool(50) ? Op::FloorDiv : candidate;
            const ir::Typing typing = ir::get_op_info(op).typing;
            const bool matches_type =
                typing == ir::Typing::Comparison
                    ? type == Scalar::Bool
                    : typing != ir::Typing::Special && ir::accepts_type(typing, get_compute_type(type));
            if (matches_type && (typing != ir::Typing::Elementary || random_.draw_bool(8))) {
                return op;
            }
        }
    }

    Value generate_expression(Scalar type, int depth) {
        const int choice = random_.draw_int(20);
        if (depth <= 0 || choice < 2) {
            return generate_leaf(type);
        }
        if (choice < 6) {
            return generate_load(type, depth);
        }
        if (choice < 8) {
            const Value other = replace_nan(generate_expression(random_.choose(scalars), depth - 1));
            const bool are_numeric = type != Scalar::Bool && other.scalar() != Scalar::Bool;
            return are_numeric && get_scalar_size(other.scalar()) == get_scalar_size(type) &&
                           random_.draw_bool(30)
                       ? bitcast(other, type)
                       : convert(other, type);
        }
        if (choice < 9) {
            const std::vector<Value> select_operands{generate_expression(Scalar::Bool, depth - 1),
                                                     generate_expression(type, depth - 1),
                                                     generate_expression(type, depth - 1)};
            return select(select_operands[0], select_operands[1], select_operands[2]);
        }
        const Op op = choose_opcode(type);
        const Scalar operand_type =
            ir::get_op_info(op).typing == ir::Typing::Comparison ? random_.choose(scalars) : type;
        std::vector<Value> operands;
        operands.reserve(ir::get_op_info(op).operand_count);
        for (int k = 0; k < ir::get_op_info(op).operand_count; ++k) {
            operands.push_back(generate_expression(operand_type, depth - 1));
        }
        if (ir::is_division(op) && is_integer(type)) {
            operands[1] = random_.draw_bool(30) ? Value(random_.choose(std::array{-1, 2, 7, -3}))
                                                : select(operands[1] == 0, 3, operands[1]);
        }
        return dynamic::apply(op, operands);
    }

    Value generate_vector(Type type, bool from_variables) {
        std::vector<Value> components;
        components.reserve(type.component_count);
        for (int k = 0; k < type.component_count; ++k) {
            components.push_back(from_variables ? combine_variables(type.scalar)
                                                : generate_expression(type.scalar, 2));
        }
        return dynamic::join(components);
    }

    /// Returns a value that depends on every variable of `type`, which minimizes dead code.
    Value combine_variables(Scalar type) {
        Value total = generate_leaf(type);
        for (const dynamic::Variable& variable : variables_) {
            if (variable.type().scalar == type) {
                total = is_float(type) ? replace_nan(total) + variable.get() : total ^ variable.get();
            }
        }
        return total;
    }

    void generate_store(ElementRef element_ref, Type type, bool from_variables) {
        if (random_.draw_bool(25)) {
            element_ref.component = random_.draw_int(type.component_count);
            type.component_count = 1;
        }
        element_ref.store(generate_vector(type, from_variables));
    }

    void generate_output_store(const ArrayRef& output, bool from_variables) {
        generate_store(generate_private_element_ref(output), get_array_type(output), from_variables);
    }

    void generate_private_atomic() {
        const ArrayRef& array = random_.draw_bool(50) ? random_.choose(outputs_) : locals_.front();
        const ElementRef element_ref =
            &array == &locals_.front() ? generate_element_ref(array, 1) : generate_private_element_ref(array);
        const Scalar type = get_array_type(array).scalar;
        const Op op =
            random_.choose(std::array{Op::AtomicAdd, Op::AtomicMin, Op::AtomicMax, Op::AtomicExchange,
                                      Op::AtomicCas, Op::AtomicAnd, Op::AtomicOr});
        if (type == Scalar::Bool || (is_float(type) && (op == Op::AtomicAnd || op == Op::AtomicOr))) {
            return;
        }
        std::vector<Value> operands{generate_expression(type, 1)};
        if (op == Op::AtomicCas) {
            operands.insert(operands.begin(),
                            replace_nan(random_.draw_bool(50) ? element_ref.load()[0] : generate_leaf(type)));
        }
        variables_.emplace_back(element_ref.atomic(op, operands));
    }

    /// Emits a return, or inside a loop also a break or continue, usually under a condition.
    void generate_jump() {
        ir::Builder& builder = ir::Builder::current();
        const int kind = random_.draw_int(in_loop_ ? 5 : 1);
        const auto emit_jump = [&] {
            kind == 0 ? builder.emit_return() : kind < 3 ? builder.break_loop({}) : builder.continue_loop({});
        };
        if (random_.draw_bool(10)) {
            return emit_jump();
        }
        const Value condition = generate_expression(Scalar::Bool, 2);
        dynamic::emit_if(kind == 0 ? condition & generate_expression(Scalar::Bool, 1) : condition, [&] {
            generate_block(0, 1);
            emit_jump();
        });
    }

    void generate_loop(int depth) {
        const bool was_in_loop = std::exchange(in_loop_, true);
        const Value start =
            random_.draw_bool(50) ? Value(0).as(Scalar::I32) : generate_expression(Scalar::I32, 1) % 1000;
        const Value length = random_.draw_bool(30) ? Value(3) : generate_expression(Scalar::I32, 1) & 7;
        if (random_.draw_bool(70)) {
            const int step = random_.choose(std::array{1, 1, 1, 2, -1, -3});
            indices_.push_back(dynamic::begin_range(start, step > 0 ? start + length : start - length, step));
        } else {
            const dynamic::Variable remaining_iterations(length);
            dynamic::begin_loop();
            dynamic::continue_while((remaining_iterations.get() > 0) & (generate_expression(Scalar::Bool, 1) |
                                                                        (remaining_iterations.get() > 2)));
            remaining_iterations.set(remaining_iterations.get() - 1);
            indices_.push_back(remaining_iterations.get());
        }
        generate_block(depth - 1, 4);
        dynamic::end_loop();
        indices_.pop_back();
        in_loop_ = was_in_loop;
    }

    void generate_control_flow(int depth) {
        const int choice = random_.draw_int(10);
        if (choice < 5) {
            dynamic::begin_if(random_.draw_bool(20) ? convert(random_.choose(uniforms_), Scalar::Bool)
                                                    : generate_expression(Scalar::Bool, 2));
            generate_block(depth - 1, 3);
            dynamic::begin_else();
            generate_block(depth - 1, 2);
            dynamic::end_if();
        } else if (choice < 9) {
            generate_loop(depth);
        } else {
            const bool was_in_loop = std::exchange(in_loop_, false);
            ir::Builder::current().begin_function({});
            generate_block(depth - 1, 4);
            ir::Builder::current().end_function();
            in_loop_ = was_in_loop;
        }
    }

    void generate_statement(int depth, bool may_jump) {
        const int choice = random_.draw_int(20);
        if (choice < 7 && depth > 0 && --nesting_budget_ > 0) {
            generate_control_flow(depth);
        } else if (choice < 10 && may_jump) {
            generate_jump();
        } else if (choice == 10) {
            generate_output_store(random_.choose(outputs_), false);
        } else if (choice == 11) {
            generate_store(generate_element_ref(locals_.front(), 1), get_array_type(locals_.front()), false);
        } else if (choice == 12) {
            const auto& [op, total] = random_.choose(accumulators_);
            const ElementRef element_ref = generate_element_ref(total, 1);
            element_ref.atomic(op, {generate_expression(get_array_type(total).scalar, 1)});
        } else if (choice == 13) {
            generate_private_atomic();
        } else {
            const dynamic::Variable variable = random_.choose(variables_);
            variable.set(generate_expression(variable.type().scalar, 3));
        }
    }

    void generate_block(int depth, int max_statement_count) {
        const std::ptrdiff_t outer_variable_count = std::ssize(variables_);
        const bool is_outermost = max_statement_count == 8;
        for (int count = is_outermost ? max_statement_count : random_.draw_int(max_statement_count + 1);
             count > 0; --count) {
            generate_statement(depth, !is_outermost && max_statement_count > 1);
        }
        variables_.erase(variables_.begin() + outer_variable_count, variables_.end());
    }

    Random& random_;
    RandomCase& case_;
    std::vector<Value> uniforms_;
    std::vector<Value> indices_;
    std::vector<Value> thread_indices_;
    std::vector<ArrayRef> inputs_;
    std::vector<ArrayRef> outputs_;
    std::vector<ArrayRef> locals_;
    std::vector<std::pair<Op, ArrayRef>> accumulators_;
    std::vector<dynamic::Variable> variables_;
    bool in_loop_ = false;
    int nesting_budget_ = 12;
};

} // namespace

RandomCase::RandomCase(std::uint64_t seed) {
    Random random(seed);
    kind = random.choose(
        std::array{Domain::Kind::Grid, Domain::Kind::Grid, Domain::Kind::EachRow, Domain::Kind::EachElement});
    const int rank = kind == Domain::Kind::Grid ? random.choose(std::array{1, 1, 2, 3, 4}) : 2;
    for (int d = 0; d < rank; ++d) {
        const bool is_long_dimension = d == (kind == Domain::Kind::EachRow ? 0 : rank - 1);
        dimensions.push_back(1 + random.draw_int(is_long_dimension               ? 70
                                                 : kind == Domain::Kind::EachRow ? 9
                                                                                 : 3));
    }
    for (std::int64_t row = 0; kind != Domain::Kind::Grid && row < dimensions[0]; ++row) {
        counts.push_back(1 + random.draw_int(dimensions[1]));
    }
    kernel.emplace("random", [&] { KernelGenerator(random, *this).generate(); });
    kernel->ir();
}

} // namespace weft::test
