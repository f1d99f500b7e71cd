#include "codegen/cuda/source.hpp"

#include "codegen/cuda/body.hpp"

#include <format>

namespace weft::codegen::cuda {
namespace {

std::string format_word(std::size_t index) {
    return std::format("words.data[{}]", index);
}

/// Generates statements that set `lane`, `row` and `auxiliary`, and return if the thread has no work.
std::string generate_thread_indices(const Variant& variant) {
    const std::string skip_masked =
        std::format("    if ({0} != 0 && global<u8>({0})[row] == 0) return;\n", format_word(mask_word));
    if (variant.kind == ir::LaunchKind::EachElement) {
        return std::format("    const u32 row = blockIdx.x / (u32){0};\n"
                           "    const u32 lane = blockIdx.x % (u32){0} * blockDim.x + threadIdx.x;\n"
                           "    const u32 auxiliary = global<u32>({1})[row];\n"
                           "    if (lane >= auxiliary) return;\n",
                           format_word(thread_count_word), format_word(counts_word)) +
               skip_masked;
    }
    return std::format("    const u32 lane = (blockIdx.x * blockDim.x + threadIdx.x) / {0};\n"
                       "    const u32 row = lane;\n"
                       "    const u32 auxiliary = threadIdx.x % {0};\n"
                       "    if (lane >= (u32){1}) return;\n",
                       variant.lanes_per_thread, format_word(thread_count_word)) +
           (variant.kind == ir::LaunchKind::EachRow ? skip_masked : "");
}

} // namespace

Source make_source(const EntryPoint& entry) {
    const std::string words = std::format("const Words<{}>", entry.word_count);
    const std::string attributes =
        entry.attributes +
        (entry.cluster_size > 1 ? std::format("__cluster_dims__({}, 1, 1) ", entry.cluster_size) : "");
    const bool is_direct = entry.passing == ArgumentPassing::Direct;
    return {entry.name,
            std::format("{}{}\nextern \"C\" __global__ void {}{}({}) {{\n"
                        "    wait_for_predecessors();\n{}"
                        "    static_assert(sizeof(FaultRecord) == {} && sizeof(Fault) == {});\n"
                        "    Fault* const fault = global<Fault>({});\n{}}}\n",
                        get_prelude(), entry.functions, attributes, entry.name,
                        is_direct ? "WEFT_GRID_CONSTANT " + words + " words" : "const Words<1> address",
                        is_direct ? "    constexpr bool is_direct = true;\n"
                                  : std::format("    constexpr bool is_direct = false;\n    {0}& words = "
                                                "*global<{0}>(address.data[0]);\n",
                                                words),
                        sizeof(FaultRecord), sizeof(Fault), format_word(fault_word), entry.statements),
            entry.passing, entry.cluster_size};
}

Source generate_launch_source(const LoweredKernel& kernel, ArgumentPassing passing) {
    BodyArguments arguments{format_word(launch_word), "lane", "row", "auxiliary"};
    for (std::size_t s = 0; s < kernel.slots.size(); ++s) {
        const std::string slot = format_word(header_word_count + s);
        arguments.slots.push_back(kernel.function.symbols[s].rank > 0 ? std::format("global<u8>({})", slot)
                                                                      : slot);
    }
    return make_source({.name = "weft_" + sanitize_identifier(kernel.function.name),
                        .word_count = header_word_count + kernel.slots.size(),
                        .passing = passing,
                        .functions = generate_body_function(kernel, "body"),
                        .statements = std::format("{}    {}\n", generate_thread_indices(kernel.variant),
                                                  generate_body_call(kernel, "body", arguments))});
}

Source generate_loop_condition_source() {
    return make_source(
        {.name = "weft_loop_condition",
         .word_count = loop_word_count,
         .functions = "\nextern \"C\" __device__ void cudaGraphSetConditional(u64 handle, u32 value);\n",
         .statements = std::format(R"(    const u8* const condition = (const u8*){};
    i32* const counter = (i32*){};
    bool should_run = condition == 0;
    for (u64 k = 0; k < {}; ++k) should_run |= condition[k] != 0;
    if (counter != 0) {{
        *counter = {} != 0 ? 0 : *counter + 1;
        should_run &= *counter < (i32){};
    }}
    cudaGraphSetConditional({}, should_run && fault->is_claimed == 0);
)",
                                   format_word(loop_condition_word), format_word(loop_counter_word),
                                   format_word(loop_condition_bytes_word), format_word(loop_is_first_word),
                                   format_word(loop_max_iterations_word), format_word(loop_handle_word))});
}

Source generate_fill_source(Type type, ArgumentPassing passing) {
    return make_source(
        {.name = "weft_fill",
         .word_count = 3UZ + type.component_count,
         .passing = passing,
         .statements =
             std::format("    const u64 i = (u64)blockIdx.x * blockDim.x + threadIdx.x;\n"
                         "    if (i >= words.data[2]) return;\n"
                         "    Vec<{0}, {1}> value;\n"
                         "    for (int k = 0; k < {1}; ++k) value.c[k] = bit_cast<{0}>(words.data[3 + k]);\n"
                         "    global<Vec<{0}, {1}>>(words.data[1])[i] = value;\n",
                         format_element_type({type.scalar}), type.component_count)});
}

} // namespace weft::codegen::cuda
