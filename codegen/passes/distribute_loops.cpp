// With L lanes for each thread, a counted loop becomes two loops:
//
//     while (counter < bound) {                 // A chunk of up to L iterations.
//         lane k runs the independent instructions of iteration counter + k
//         if (a check failed in any lane) break
//         scan each reduction across the lanes
//         for k in the chunk: every lane runs the recurrence on the inputs of lane k
//         lane k runs the dependent instructions and the stores of its iteration
//     }
//     the original loop                         // Executes iterations only to report a failed check.
//
// Outside these loops all lanes compute the same values, and lane 0 stores them.

#include "codegen/passes/counted_loop.hpp"
#include "codegen/passes/passes.hpp"

#include <algorithm>
#include <ranges>

namespace weft::codegen {
namespace {

using ir::Op;
using ir::ValueId;

/// Appends instructions to a block directly. `ir::Builder` supports only the front ends' control flow forms.
class BlockWriter {
public:
    BlockWriter(ir::Function& function, ir::Block& block) : function_(function), block_(block) {}

    ValueId emit(Op op, Scalar type, ir::Values operands) {
        return append({.op = op, .operands = std::move(operands)}, {type}).front();
    }
    /// Emits an operation whose result has the type of its last operand.
    ValueId emit(Op op, ir::Values operands) {
        const Scalar type = function_.types[operands.back()];
        return emit(op, type, std::move(operands));
    }
    ValueId emit_constant(std::uint64_t bits, Scalar type = Scalar::I32) {
        return append({.op = Op::Constant, .attributes = ir::Attributes::from_bits(bits)}, {type}).front();
    }
    ValueId emit_less(ValueId a, ValueId b) { return emit(Op::Lt, Scalar::Bool, {a, b}); }
    ValueId emit_in_bounds(ValueId index, ValueId extent) {
        const ValueId unsigned_index = emit(Op::Bitcast, Scalar::U32, {index});
        return emit_less(unsigned_index, emit(Op::Bitcast, Scalar::U32, {extent}));
    }
    ValueId emit_shuffle(ValueId value, ValueId lane) {
        return emit(Op::Shuffle, function_.types[value], {value, lane});
    }

    ir::Values append(ir::Instr instr, const std::vector<Scalar>& result_types = {}) {
        for (const Scalar type : result_types) {
            instr.results.push_back(function_.add_value(type));
        }
        return block_.instrs.emplace_back(std::move(instr)).results;
    }

    /// Appends `if (condition) { if_true } else { if_false }`. Adds a `yield` to each arm that does not end
    /// with a `break`.
    void append_if(ValueId condition, std::vector<ir::Instr> if_true, std::vector<ir::Instr> if_false = {}) {
        ir::Instr branch{.op = Op::If,
                         .operands = {condition},
                         .blocks = {{{}, std::move(if_true)}, {{}, std::move(if_false)}}};
        for (ir::Block& arm : branch.blocks) {
            if (arm.instrs.empty() || arm.instrs.back().op != Op::Break) {
                arm.instrs.push_back({.op = Op::Yield});
            }
        }
        append(std::move(branch));
    }

    void append_clones(const std::vector<const ir::Instr*>& instrs, Cloner& cloner) {
        for (const ir::Instr* instr : instrs) {
            append(cloner.clone(*instr));
        }
    }

private:
    ir::Function& function_;
    ir::Block& block_;
};

/// Generates the loop that executes one chunk of up to `lane_count` iterations at a time.
class ChunkLoopWriter {
public:
    ChunkLoopWriter(ir::Function& function, const ir::Instr& loop, const CountedLoop& partition, ValueId lane,
                    int lane_count)
        : function_(function), original_(loop.blocks[0]), partition_(partition), lane_(lane),
          lane_count_(lane_count), cloner_(function), writer_(function, body_) {}

    /// Appends the loop to `output`. Returns the initial values for the original loop.
    ir::Values write(BlockWriter& output, const ir::Values& initial_values) && {
        output.append_clones(partition_.invariant, cloner_);
        const std::vector<Scalar> types = get_types(original_.parameters);
        next_values_ = body_.parameters = add_values(types);

        const ValueId first = body_.parameters[partition_.counter];
        const ValueId bound = cloner_[partition_.bound];
        writer_.append_if(writer_.emit_less(first, bound), {}, {make_exit()});
        // The difference may exceed the range of i32.
        const ValueId remaining =
            writer_.emit(Op::Bitcast, Scalar::U32, {writer_.emit(Op::Sub, {bound, first})});
        chunk_size_ = writer_.emit(
            Op::Bitcast, Scalar::I32,
            {writer_.emit(Op::Min, {remaining, writer_.emit_constant(lane_count_, Scalar::U32)})});
        last_lane_ = writer_.emit(Op::Sub, {chunk_size_, writer_.emit_constant(1)});
        next_values_[partition_.counter] = writer_.emit(Op::Add, {first, chunk_size_});
        const ValueId last = writer_.emit(Op::Add, {first, last_lane_});
        for (const ValueId extent : partition_.counter_extents) {
            const ValueId ends_in_bounds =
                writer_.emit(Op::And, {writer_.emit_in_bounds(first, cloner_[extent]),
                                       writer_.emit_in_bounds(last, cloner_[extent])});
            writer_.append_if(ends_in_bounds, {}, {make_exit()});
        }
        // Lanes past the end of the chunk duplicate its last iteration, but do not store.
        cloner_.map(original_.parameters[partition_.counter],
                    writer_.emit(Op::Add, {first, writer_.emit(Op::Min, {lane_, last_lane_})}));

        write_independent();
        std::ranges::for_each(partition_.reductions, [&](const auto& reduction) { write_scan(reduction); });
        write_recurrence();
        write_dependent();
        writer_.append({.op = Op::Continue, .operands = next_values_});
        return output.append({.op = Op::Loop, .operands = initial_values, .blocks = {std::move(body_)}},
                             types);
    }

private:
    std::vector<Scalar> get_types(const ir::Values& values) const {
        return {std::from_range,
                values | std::views::transform([&](ValueId value) { return function_.types[value]; })};
    }

    ir::Values add_values(const std::vector<Scalar>& types) {
        return {std::from_range,
                types | std::views::transform([&](Scalar type) { return function_.add_value(type); })};
    }

    ir::Instr make_exit() const { return {.op = Op::Break, .operands = body_.parameters}; }

    /// Replaces each check with a conditional `break` out of `loop_depth` + 1 loops, with operands `failure`.
    void replace_checks(ir::Block& block, const ir::Values& failure, int loop_depth) {
        BlockWriter writer(function_, block);
        for (ir::Instr& instr : std::exchange(block.instrs, {})) {
            for (ir::Block& nested : instr.blocks) {
                replace_checks(nested, failure, loop_depth + (instr.op == Op::Loop ? 1 : 0));
            }
            if (instr.op != Op::LoweredCheck) {
                writer.append(std::move(instr));
                continue;
            }
            writer.append_if(writer.emit_in_bounds(instr.operands[0], instr.operands[1]), {},
                             {{.op = Op::Break,
                               .operands = failure,
                               .attributes = ir::Attributes::from_outer_loop_count(loop_depth)}});
        }
    }

    /// Emits the independent instructions inside a single-iteration loop, which a failed check exits.
    /// Dead-code elimination removes the unused results.
    void write_independent() {
        ir::Values defined;
        for (const ir::Instr* instr : partition_.independent) {
            defined.append_range(instr->results);
        }
        std::vector<Scalar> types = get_types(defined);
        ir::Values failure;
        for (const Scalar type : types) {
            failure.push_back(writer_.emit_constant(0, type));
        }
        ir::Block region;
        BlockWriter writer(function_, region);
        writer.append_clones(partition_.independent, cloner_);
        bool can_fail = false;
        ir::for_each_instr(region, [&](const ir::Instr& instr) { can_fail |= instr.op == Op::LoweredCheck; });
        if (!can_fail) {
            return body_.instrs.append_range(region.instrs | std::views::as_rvalue);
        }
        ir::Values success(std::from_range,
                           defined | std::views::transform([&](ValueId value) { return cloner_[value]; }));
        types.push_back(Scalar::Bool);
        failure.push_back(writer_.emit_constant(1, Scalar::Bool));
        success.push_back(writer_.emit_constant(0, Scalar::Bool));
        writer.append({.op = Op::Break, .operands = success});
        replace_checks(region, failure, 0);

        const ir::Values results = writer_.append({.op = Op::Loop, .blocks = {std::move(region)}}, types);
        for (const auto [value, result] : std::views::zip(defined, results)) {
            cloner_.map(value, result);
        }
        writer_.append_if(writer_.emit(Op::AnyLane, {results.back()}), {make_exit()});
    }

    /// Emits a Kogge-Stone scan, which keeps the operands of each operation in iteration order.
    void write_scan(const CountedLoop::Reduction& reduction) {
        const auto shift_up = [&](ValueId value, int distance, const auto& combine, ValueId fallback) {
            const ValueId offset = writer_.emit_constant(distance);
            const ValueId shifted = writer_.emit_shuffle(value, writer_.emit(Op::Sub, {lane_, offset}));
            return writer_.emit(Op::Select, {writer_.emit_less(lane_, offset), fallback, combine(shifted)});
        };
        ValueId prefix = cloner_[reduction.term];
        for (int distance = 1; distance < lane_count_; distance *= 2) {
            prefix = shift_up(prefix, distance, [&](ValueId shifted) {
                return writer_.emit(reduction.op, {shifted, prefix});
            }, prefix);
        }
        const ValueId initial = body_.parameters[reduction.parameter];
        const ValueId inclusive = writer_.emit(reduction.op, {initial, prefix});
        next_values_[reduction.parameter] = writer_.emit_shuffle(inclusive, last_lane_);
        if (!partition_.dependent.empty()) {
            cloner_.map(original_.parameters[reduction.parameter],
                        shift_up(inclusive, 1, std::identity(), initial));
        }
    }

    /// Emits a loop over the chunk, unrolled by up to 8. It carries the index of the next source lane, the
    /// ordered values, and each lane's copy of those values at the start of that lane's iteration.
    void write_recurrence() {
        const std::vector<std::size_t>& parameters = partition_.ordered_parameters;
        if (parameters.empty()) {
            return;
        }
        ir::Values initial_values{writer_.emit_constant(0)};
        for (const std::size_t parameter : parameters) {
            initial_values.insert(initial_values.end(), 2, body_.parameters[parameter]);
        }
        const std::vector<Scalar> types = get_types(initial_values);
        ir::Block body{add_values(types)};
        BlockWriter writer(function_, body);
        ir::Values state = body.parameters;
        Cloner step = cloner_;
        for (int count = std::min(lane_count_, 8); count > 0; --count) {
            const ValueId source_lane = state.front();
            for (const ValueId input : partition_.recurrence_inputs) {
                step.map(input, writer.emit_shuffle(cloner_[input], source_lane));
            }
            for (const auto [index, parameter] : std::views::enumerate(parameters)) {
                step.map(original_.parameters[parameter], state[1 + (2 * index)]);
            }
            writer.append_clones(partition_.recurrence, step);
            const ValueId in_chunk = writer.emit_less(source_lane, chunk_size_);
            const ValueId precedes_lane = writer.emit_less(source_lane, lane_);
            for (const auto [index, parameter] : std::views::enumerate(parameters)) {
                const ValueId updated = step[original_.instrs.back().operands[parameter]];
                state[1 + (2 * index)] = writer.emit(Op::Select, {in_chunk, updated, state[1 + (2 * index)]});
                state[2 + (2 * index)] =
                    writer.emit(Op::Select, {precedes_lane, updated, state[2 + (2 * index)]});
            }
            state.front() = writer.emit(Op::Add, {source_lane, writer.emit_constant(1)});
        }
        writer.append_if(writer.emit_less(state.front(), chunk_size_), {},
                         {{.op = Op::Break, .operands = state}});
        writer.append({.op = Op::Continue, .operands = state});
        const ir::Values results =
            writer_.append({.op = Op::Loop, .operands = initial_values, .blocks = {std::move(body)}}, types);
        for (const auto [index, parameter] : std::views::enumerate(parameters)) {
            next_values_[parameter] = results[1 + (2 * index)];
            cloner_.map(original_.parameters[parameter], results[2 + (2 * index)]);
        }
    }

    void write_dependent() {
        if (partition_.dependent.empty()) {
            return;
        }
        ir::Block stores;
        BlockWriter(function_, stores).append_clones(partition_.dependent, cloner_);
        writer_.append({.op = Op::SyncLanes});
        writer_.append_if(writer_.emit_less(lane_, chunk_size_), std::move(stores.instrs));
        writer_.append({.op = Op::SyncLanes});
    }

    ir::Function& function_;
    const ir::Block& original_;
    const CountedLoop& partition_;
    ValueId lane_;
    int lane_count_;
    Cloner cloner_; ///< Maps the original loop's values to those of the lane's own iteration.
    ir::Block body_;
    BlockWriter writer_;
    ir::Values next_values_;
    ValueId chunk_size_ = 0;
    ValueId last_lane_ = 0;
};

class LoopDistribution {
public:
    LoopDistribution(ir::Function& function, int lane_count)
        : function_(function), definitions_(function),
          may_be_written_(find_written_symbols(function.body, function)), lane_count_(lane_count),
          lane_(function.add_value(Scalar::I32)) {}

    LoopCounts run() && {
        rewrite_block(function_.body, true);
        function_.body.instrs.insert(function_.body.instrs.begin(),
                                     {.op = Op::Tid,
                                      .results = {lane_},
                                      .attributes = ir::Attributes::from_dimension(sublane_coordinate)});
        return counts_;
    }

private:
    /// Every lane executes the recurrence of every iteration, so distribution is profitable only if the
    /// recurrence is short and the loop has other work.
    static bool is_profitable(const CountedLoop& loop) {
        constexpr std::size_t max_serial_instructions = 24;
        constexpr std::size_t min_parallel_instructions = 8;
        const bool has_parallel_work = loop.independent.size() >= min_parallel_instructions ||
                                       !loop.dependent.empty() ||
                                       std::ranges::any_of(loop.independent, [](const ir::Instr* instr) {
            return ir::get_op_info(instr->op).effect != ir::Effect::Pure;
        });
        return has_parallel_work &&
               loop.recurrence.size() + loop.recurrence_inputs.size() + loop.ordered_parameters.size() <=
                   max_serial_instructions;
    }

    /// Broadcasts the value that lane 0 loads. Otherwise a store by another thread between the loads of two
    /// lanes could make the lanes diverge.
    void append_broadcast_load(ir::Instr load, BlockWriter& writer) {
        const ir::Values results = load.results;
        for (ValueId& result : load.results) {
            result = function_.add_value(function_.types[result]);
        }
        const ir::Values loaded = writer.append(std::move(load));
        for (const auto [result, value] : std::views::zip(results, loaded)) {
            writer.append(
                {.op = Op::Shuffle, .operands = {value, writer.emit_constant(0)}, .results = {result}});
        }
    }

    void rewrite_block(ir::Block& block, bool distributes) {
        BlockWriter writer(function_, block);
        for (ir::Instr& instr : std::exchange(block.instrs, {})) {
            if (instr.op == Op::Store && function_.symbols[instr.symbol()].kind != ir::SymbolKind::Local) {
                writer.append({.op = Op::SyncLanes});
                writer.append_if(writer.emit_less(lane_, writer.emit_constant(1)), {std::move(instr)});
                writer.append({.op = Op::SyncLanes});
                continue;
            }
            if (instr.op == Op::Load && may_be_written_[instr.symbol()]) {
                append_broadcast_load(std::move(instr), writer);
                continue;
            }
            bool is_distributed = false;
            if (distributes && instr.op == Op::Loop && ir::can_repeat(instr.blocks[0])) {
                const std::optional<CountedLoop> loop = analyze_counted_loop(instr, function_, definitions_);
                is_distributed = loop && is_profitable(*loop);
                ++(is_distributed ? counts_.distributed : counts_.serial);
                if (is_distributed) {
                    instr.operands = ChunkLoopWriter(function_, instr, *loop, lane_, lane_count_)
                                         .write(writer, instr.operands);
                }
            }
            for (ir::Block& nested : instr.blocks) {
                rewrite_block(nested, distributes && !is_distributed);
            }
            writer.append(std::move(instr));
        }
    }

    ir::Function& function_;
    Definitions definitions_;
    std::vector<bool> may_be_written_; ///< Indexed by symbol.
    int lane_count_;
    ValueId lane_;
    LoopCounts counts_;
};

} // namespace

void distribute_loops(LoweredKernel& kernel) {
    kernel.loop_counts = LoopDistribution(kernel.function, kernel.variant.lanes_per_thread).run();
}

} // namespace weft::codegen
