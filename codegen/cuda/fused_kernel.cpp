#include "codegen/cuda/body.hpp"
#include "codegen/cuda/stages.hpp"

#include <weft/dsl/integers.hpp>

#include <algorithm>
#include <format>
#include <ranges>
#include <span>

namespace weft::codegen::cuda {
namespace {

using Kind = Operand::Kind;
using Scope = FusedKernel::Scope;

/// Returns the operands of a `Calls` stage: its barrier flag, `stage.operand`, and then the origin and slots
/// of each call.
std::vector<Operand> flatten_operands(const Stage& stage) {
    std::vector<Operand> operands{{Kind::Literal, stage.follows_barrier ? 1U : 0U}, stage.operand};
    for (const Call& call : stage.calls) {
        operands.push_back(call.origin);
        for (const auto [slot, operand] : std::views::zip(call.kernel->slots, call.slots)) {
            operands.push_back(is_body_parameter(slot) ? operand : Operand());
        }
    }
    return operands;
}

/// Stores in each call the word indices of its operands. `positions` is in `flatten_operands` order.
void set_positions(Stage& stage, std::span<const std::size_t> positions) {
    positions = positions.subspan(2);
    for (Call& call : stage.calls) {
        call.origin_position = positions.front();
        call.slot_positions.assign_range(positions.subspan(1, call.slots.size()));
        positions = positions.subspan(1 + call.slots.size());
    }
}

/// Stages that share generated code: they call the same kernels, with operands of the same kinds.
struct StageCase {
    /// The location from which the generated code reads an operand.
    struct Binding {
        enum class Source : std::uint8_t { Literal, Word, Record };

        Source source = Source::Literal;
        std::uint64_t value = 0; ///< The literal, or an index into the words or the stage's record.
    };

    bool matches(const Stage& stage, const std::vector<Operand>& stage_operands) const {
        return std::ranges::equal(stage.calls, stages.front()->calls, {}, &Call::kernel, &Call::kernel) &&
               std::ranges::equal(stage_operands, operands.front(), {}, &Operand::kind, &Operand::kind);
    }

    bool is_invariant(std::size_t index) const {
        return std::ranges::all_of(operands, [&](const auto& stage_operands) {
            return stage_operands[index] == operands.front()[index];
        });
    }

    /// Returns the first operand that has the same address as operand `index` in every stage. A shared
    /// binding proves to NVRTC that the two alias, which enables store-to-load forwarding.
    std::size_t find_alias(std::size_t index) const {
        std::size_t first = operands.front()[index].is_address() ? 0 : index;
        while (!std::ranges::all_of(operands, [&](const auto& stage_operands) {
            return stage_operands[first] == stage_operands[index];
        })) {
            ++first;
        }
        return first;
    }

    std::vector<Stage*> stages;
    std::vector<std::vector<Operand>> operands; ///< Indexed by stage.
    std::vector<Binding> bindings;              ///< Indexed by operand.
    std::size_t record_size = 1;                ///< In words, including the leading case index.
};

/// Groups `stages` into `cases`. Returns the index of each stage's case.
std::vector<std::size_t> group_into_cases(std::span<Stage> stages, std::vector<StageCase>& cases) {
    std::vector<std::size_t> case_indices;
    for (Stage& stage : stages) {
        std::vector<Operand> operands = flatten_operands(stage);
        auto found = std::ranges::find_if(
            cases, [&](const StageCase& candidate) { return candidate.matches(stage, operands); });
        if (found == cases.end()) {
            found = cases.emplace(found);
        }
        found->stages.push_back(&stage);
        found->operands.push_back(std::move(operands));
        case_indices.push_back(found - cases.begin());
    }
    return case_indices;
}

class FusedKernelWriter {
public:
    FusedKernelWriter(FusedKernel& kernel, std::vector<std::uint64_t>& words)
        : kernel_(kernel), words_(words) {}

    Source write(std::size_t max_direct_words) && {
        if (kernel_.scope != Scope::Row) {
            write_line("const i32 thread = blockIdx.x * {} + threadIdx.x;", kernel_.block_size);
            write_stages(kernel_.stages);
        } else if (kernel_.scratch_bytes == 0) {
            write_line("const i32 block_row = blockIdx.x;");
            write_stages(kernel_.stages);
        } else {
            write_line("u8* const queue = global<u8>(words.data[{}]);", int{scratch_word});
            write_line("const auto scratch = [&] {{ return queue + {} + opaque(blockIdx.x) * {}ull; }};",
                       row_queue_bytes, kernel_.scratch_bytes);
            write_line("const u32 row_count = words.data[{}];", int{row_count_word});
            write_line("for (u32 block_row = blockIdx.x; block_row < row_count; block_row = "
                       "fetch_next_row((u32*)queue, "
                       "row_count)) {{");
            write_stages(kernel_.stages);
            write_line("}}");
        }
        // Padding keeps the source unchanged when the number of stages changes slightly.
        words_.resize(round_up(std::ssize(words_), 32));
        return make_source({.name = kernel_.scope == Scope::Row ? "weft_fused_rows" : "weft_fused_grids",
                            .attributes = std::format("__launch_bounds__({}, {}) ", kernel_.block_size,
                                                      kernel_.min_resident_blocks),
                            .cluster_size = kernel_.cluster_size,
                            .word_count = words_.size(),
                            .passing = words_.size() > max_direct_words ? ArgumentPassing::Indirect
                                                                        : ArgumentPassing::Direct,
                            .functions = bodies_,
                            .statements = statements_});
    }

private:
    using Binding = StageCase::Binding;

    template <class... Args>
    void write_line(std::format_string<Args...> format, Args&&... args) {
        const std::string text = std::format(format, std::forward<Args>(args)...);
        depth_ -= text.starts_with('}') ? 1 : 0;
        statements_ += std::string(4 * depth_, ' ') + text + '\n';
        depth_ += text.ends_with('{') ? 1 : 0;
    }

    std::size_t append_word(std::uint64_t word) {
        words_.push_back(word);
        return words_.size() - 1;
    }

    Binding bind_invariant(const Operand& operand) {
        const bool is_structural =
            operand.kind == Kind::Literal || operand.kind == Kind::Shared || operand.kind == Kind::Scratch;
        return is_structural ? Binding{Binding::Source::Literal, operand.value}
                             : Binding{Binding::Source::Word, append_word(operand.value)};
    }

    static std::string format_record_word(std::uint64_t index) {
        return std::format("read_word<is_direct>(words.data, record + {})", index);
    }

    /// Returns an expression of type `u8*` for an address, and otherwise of type `u64`.
    static std::string format_operand(Kind kind, const Binding& binding) {
        std::string word = binding.source == Binding::Source::Literal ? std::format("{}ull", binding.value)
                           : binding.source == Binding::Source::Word
                               ? std::format("words.data[{}]", binding.value)
                               : format_record_word(binding.value);
        switch (kind) {
            case Kind::Global: return std::format("global<u8>(opaque({}))", word);
            case Kind::Shared: return std::format("(shared + (u32){})", word);
            case Kind::Scratch: return std::format("(scratch() + {})", word);
            case Kind::Literal: return word;
            default: return std::format("opaque({})", word);
        }
    }

    /// Returns an expression for the current row's entry in a per-row array of `type`.
    static std::string format_row_entry(const char* type, Kind kind, const std::string& address,
                                        const char* row) {
        return std::format("((const {}*){})[{}]", type, address, kind == Kind::Global ? row : "0");
    }

    const char* get_barrier() const {
        return kernel_.scope == Scope::Cluster ? "__cluster_barrier_arrive(), __cluster_barrier_wait();"
                                               : "__syncthreads();";
    }

    void write_stages(std::span<Stage> stages) {
        const auto both_have_calls = [](const Stage& a, const Stage& b) {
            return !a.calls.empty() && !b.calls.empty();
        };
        for (const std::span<Stage> sequence : stages | std::views::chunk_by(both_have_calls)) {
            sequence.front().calls.empty() ? write_compound_stage(sequence.front())
                                           : write_sequence(sequence);
        }
    }

    void write_compound_stage(Stage& stage) {
        if (stage.follows_barrier) {
            write_line("{}", get_barrier());
        }
        const std::string operand = format_operand(stage.operand.kind, bind_invariant(stage.operand));
        if (stage.kind == Stage::Kind::Loop) {
            write_line("#pragma unroll 1");
            write_line("for (i32 iteration{0} = 0; iteration{0} < (i32){1}; ++iteration{0}) {{", depth_,
                       operand);
        } else {
            write_line("if ({}) {{", format_row_entry("u8", stage.operand.kind, operand, "block_row"));
        }
        write_stages(stage.body);
        write_line("}}");
    }

    /// Writes consecutive `Calls` stages. One dispatch table covers all stages of each frequent case. Other
    /// stages are emitted inline, and need no record.
    void write_sequence(std::span<Stage> stages) {
        constexpr std::size_t min_frequency = 4;
        std::vector<StageCase> cases;
        const std::vector<std::size_t> case_indices = group_into_cases(stages, cases);
        for (std::size_t begin = 0, end = 1; begin < stages.size(); begin = end++) {
            for (std::size_t index = begin; index < end; ++index) {
                if (const StageCase& stage_case = cases[case_indices[index]];
                    stage_case.stages.size() >= min_frequency) {
                    end = std::max<std::size_t>(end, stage_case.stages.back() - stages.data() + 1);
                }
            }
            write_table(stages.subspan(begin, end - begin));
        }
    }

    void write_table(std::span<Stage> stages) {
        std::vector<StageCase> cases;
        const std::vector<std::size_t> case_indices = group_into_cases(stages, cases);
        std::ranges::for_each(cases, [&](StageCase& stage_case) { bind_operands(stage_case); });
        const std::size_t first_record = words_.size();
        for (const auto [stage, case_index] : std::views::zip(stages, case_indices)) {
            append_record(stage, case_index, cases[case_index]);
        }
        if (stages.size() == 1) {
            words_.resize(first_record);
            write_line("{{");
            write_case(cases.front());
            return write_line("}}");
        }
        append_word(cases.size());
        write_line("#pragma unroll 1");
        write_line("for (u32 record = {}, selector; (selector = {}) != {};) {{", first_record,
                   format_record_word(0), cases.size());
        // The most frequent cases are tested first.
        std::vector<std::size_t> order(std::from_range, std::views::iota(0UZ, cases.size()));
        std::ranges::stable_sort(order, std::greater(),
                                 [&](std::size_t index) { return cases[index].stages.size(); });
        for (const std::size_t index : order) {
            write_line("{}{}{{", index == order.front() ? "" : "} else ",
                       index == order.back() ? "" : std::format("if (selector == {}) ", index));
            write_case(cases[index]);
            write_line("record += {};", cases[index].record_size);
        }
        write_line("}}");
        write_line("}}");
    }

    void bind_operands(StageCase& stage_case) {
        for (std::size_t index = 0; index < stage_case.operands.front().size(); ++index) {
            const std::size_t alias = stage_case.find_alias(index);
            stage_case.bindings.push_back(alias < index ? stage_case.bindings[alias]
                                          : stage_case.is_invariant(index)
                                              ? bind_invariant(stage_case.operands.front()[index])
                                              : Binding{Binding::Source::Record, stage_case.record_size++});
        }
    }

    void append_record(Stage& stage, std::size_t case_index, const StageCase& stage_case) {
        const std::size_t record = append_word(case_index);
        words_.resize(record + stage_case.record_size);
        std::vector<std::size_t> positions;
        for (const auto [operand, binding] : std::views::zip(flatten_operands(stage), stage_case.bindings)) {
            positions.push_back(binding.source == Binding::Source::Word ? binding.value : 0);
            if (binding.source == Binding::Source::Record) {
                words_[positions.back() = record + binding.value] = operand.value;
            }
        }
        set_positions(stage, positions);
    }

    /// Opens the loop or branch that assigns indices to the thread. Returns the body's coordinates.
    BodyArguments open_domain(const Stage& stage, const std::string& operand) {
        const Variant& variant = stage.calls.front().kernel->variant;
        const int lane_count = variant.lanes_per_thread;
        if (kernel_.scope != Scope::Row) {
            write_line("#pragma unroll 1");
            write_line("for (i32 lane = (u32)thread / {}; lane < (i32){}; lane += {}) {{", lane_count,
                       operand, kernel_.block_size * kernel_.cluster_size / lane_count);
            return {.lane = "lane", .row = "lane", .auxiliary = std::format("threadIdx.x % {}", lane_count)};
        }
        write_line("const i32 row = opaque(block_row), thread = opaque(threadIdx.x);");
        if (variant.kind == ir::LaunchKind::EachRow) {
            write_line("if (thread < {}) {{", lane_count);
            return {.lane = "row", .row = "row", .auxiliary = "thread"};
        }
        write_line("const i32 count = {};", stage.operand.is_address()
                                                ? format_row_entry("i32", stage.operand.kind, operand, "row")
                                                : operand);
        // With a constant count, unrolling overlaps the memory latencies of a thread's elements.
        write_line("#pragma unroll {}", stage.operand.is_address() || kernel_.block_size < 256 ? 1 : 8);
        write_line("for (i32 lane = thread; lane < count; lane += {}) {{", kernel_.block_size);
        return {.lane = "lane", .row = "row", .auxiliary = "count"};
    }

    void write_case(const StageCase& stage_case) {
        std::vector<std::string> operands;
        for (const auto [operand, binding] :
             std::views::zip(stage_case.operands.front(), stage_case.bindings)) {
            operands.push_back(format_operand(operand.kind, binding));
        }
        const Stage& stage = *stage_case.stages.front();
        if (!stage_case.is_invariant(0)) {
            write_line("if ((u32){}) {}", operands[0], get_barrier());
        } else if (stage.follows_barrier) {
            write_line("{}", get_barrier());
        }
        BodyArguments arguments = open_domain(stage, operands[1]);
        for (std::span<const std::string> remaining = std::span(operands).subspan(2);
             const Call& call : stage.calls) {
            arguments.launch = remaining.front();
            arguments.slots.assign_range(remaining.subspan(1, call.slots.size()));
            remaining = remaining.subspan(1 + call.slots.size());
            write_line("{}", generate_body_call(*call.kernel, define_body(*call.kernel), arguments));
        }
        write_line("}}");
    }

    /// Returns the name of the body function of `kernel`, and generates the function on first use.
    std::string define_body(const LoweredKernel& kernel) {
        const std::size_t index = std::ranges::find(kernels_, &kernel) - kernels_.begin();
        std::string name = std::format("stage{}_{}", index, sanitize_identifier(kernel.function.name));
        if (index == kernels_.size()) {
            kernels_.push_back(&kernel);
            bodies_ += generate_body_function(kernel, name);
        }
        return name;
    }

    FusedKernel& kernel_;
    std::vector<std::uint64_t>& words_;
    std::vector<const LoweredKernel*> kernels_;
    std::string bodies_;
    std::string statements_;
    std::size_t depth_ = 1;
};

} // namespace

Source write_fused_kernel(FusedKernel& kernel, std::vector<std::uint64_t>& words,
                          std::size_t max_direct_words) {
    return FusedKernelWriter(kernel, words).write(max_direct_words);
}

} // namespace weft::codegen::cuda
