#pragma once

#include "codegen/fault_record.hpp"

namespace weft::codegen::cuda {

/// How a kernel receives its arguments, which are 64-bit words.
enum class ArgumentPassing : std::uint8_t {
    Direct, ///< The only parameter is a struct of the words.
    /// The parameter is their address, so their number is unlimited and they can change without a node
    /// update.
    Indirect,
};

/// CUDA C++ with one `__global__` function.
struct Source {
    std::string entry;
    std::string text;
    ArgumentPassing passing = ArgumentPassing::Direct;
    int cluster_size = 1;
};

struct EntryPoint {
    std::string name;
    std::string attributes; ///< Each attribute is followed by a space.
    int cluster_size = 1;
    std::size_t word_count = 0;
    ArgumentPassing passing = ArgumentPassing::Direct;
    std::string functions;  ///< Definitions that precede the entry point.
    std::string statements; ///< The body. `words`, `is_direct` and `fault` are in scope.
};

Source make_source(const EntryPoint& entry);

/// The record of the first failed check on a device. The prelude declares the same layout, and `make_source`
/// asserts its size.
struct Fault {
    int is_claimed = 0;
    int launch = 0;
    FaultRecord record;
    /// A flag in pinned host memory that a fault sets to 1, so the host can poll without copying the record.
    int* host_flag = nullptr;
};

/// The words that precede the slots of an unfused kernel.
enum HeaderWord : std::uint8_t {
    fault_word,
    launch_word,       ///< Identifies the launch in a `Fault`.
    thread_count_word, ///< The thread count; for `each_element`, the number of blocks per row.
    counts_word,
    mask_word, ///< May be null.
    header_word_count
};

/// Generates an unfused kernel, for one-dimensional blocks of any number of warps.
Source generate_launch_source(const LoweredKernel& kernel, ArgumentPassing passing = ArgumentPassing::Direct);

/// The words of the loop condition kernel, which decides whether a conditional node runs another iteration.
enum LoopConditionWord : std::uint8_t {
    loop_handle_word = fault_word + 1,
    loop_condition_word, ///< May be null.
    loop_condition_bytes_word,
    loop_counter_word, ///< The address of the iteration counter. May be null.
    loop_max_iterations_word,
    loop_is_first_word, ///< Nonzero before the first iteration.
    loop_word_count
};

/// Generates the single-thread loop condition kernel. After a fault it ends the loop, because the condition
/// may never change.
Source generate_loop_condition_source();

/// Generates a kernel that fills an array. The words after `fault_word` are the address, the element count,
/// and each component of the value.
Source generate_fill_source(Type type, ArgumentPassing passing);

} // namespace weft::codegen::cuda
