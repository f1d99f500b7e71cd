#pragma once

#include "codegen/cuda/source.hpp"

/// A fused kernel runs a sequence of launches as stages, with barriers between stages that could race.
namespace weft::codegen::cuda {

/// A 64-bit argument of a stage.
struct Operand {
    enum class Kind : std::uint8_t {
        Literal,   ///< Part of the kernel's structure, which the source may contain as a literal.
        Word,      ///< Differs between graphs, so it is passed as an argument.
        Parameter, ///< Changes between replays. `value` only identifies it.
        Global,    ///< An address in device memory.
        Shared,    ///< An offset into the block's shared memory.
        Scratch,   ///< An offset into the block's scratch area in device memory.
    };

    Kind kind = Kind::Literal;
    std::uint64_t value = 0;

    bool is_address() const { return kind >= Kind::Global; }
    bool operator==(const Operand&) const = default;
};

/// A range of memory that a stage reads or writes.
struct Access {
    enum class Threads : std::uint8_t {
        Any,
        First, ///< Only thread 0.
        Owner, ///< Each element is accessed by one thread, which `layout` determines.
    };

    Operand address;
    std::uint64_t byte_count = 0;
    bool writes = false;
    Threads threads = Threads::Any;
    std::vector<std::int64_t> layout;

    bool operator==(const Access&) const = default;
};

/// One launch within a fused kernel.
struct Call {
    const LoweredKernel* kernel = nullptr;
    /// The launch's identifier in a `Fault`. Calls of one kernel with equal values may share an identifier.
    Operand origin;
    std::vector<Operand> slots;

    // Indices into the argument words, set by `write_fused_kernel`. A slot emitted as a literal has none.
    std::size_t origin_position = 0;
    std::vector<std::size_t> slot_positions;
};

struct Stage {
    enum class Kind : std::uint8_t {
        Calls, ///< Each thread executes all `calls` for one index before its next index.
        Loop,
        Guard, ///< Runs `body` if the row's mask is set.
    };

    Kind kind = Kind::Calls;
    /// For `Calls`, the index count or the address of the row counts; for `Loop`, the iteration count; for
    /// `Guard`, the address of the mask.
    Operand operand;
    std::vector<Access> accesses; ///< Excludes the accesses of `body`.
    std::vector<Call> calls;
    std::vector<Stage> body;
    bool follows_barrier = false;
};

/// Sets `follows_barrier` on each stage that could otherwise race with another thread's earlier access.
void insert_barriers(std::vector<Stage>& stages);

/// Merges adjacent stages that have the same indices and no barrier between them, so that values stay in
/// registers.
void merge_stages(std::vector<Stage>& stages);

struct FusedKernel {
    enum class Scope : std::uint8_t {
        Row,     ///< Each block runs all stages for one row at a time.
        Block,   ///< One block runs grid launches.
        Cluster, ///< One cluster of `cluster_size` blocks runs grid launches.
    };

    Scope scope = Scope::Row;
    int block_size = 0;
    int min_resident_blocks = 1; ///< Per multiprocessor. It limits the register count.
    int cluster_size = 1;
    std::int64_t shared_bytes = 0;
    /// Per block. If nonzero, blocks fetch rows from a queue, so that only resident blocks need a scratch
    /// area.
    std::int64_t scratch_bytes = 0;
    std::vector<Stage> stages;
};

/// The words of a fused kernel that precede its operands.
enum FusedWord : std::uint8_t {
    row_count_word = fault_word + 1,
    scratch_word, ///< The address of `row_queue_bytes` zeroed bytes, followed by the blocks' scratch areas.
    fused_header_word_count
};
inline constexpr std::int64_t row_queue_bytes = 256;
/// The bytes that a kernel with a row queue reserves at the start of its shared memory.
inline constexpr std::int64_t row_queue_shared_bytes = 4;

/// Generates the source of `kernel`, and appends its operands to `words`. Passing is `Indirect` if there are
/// more than `max_direct_words`.
///
/// Recurring stages share code: the block iterates over a table of records and dispatches on each. Sweeps
/// that rotate buffers and vary a weight therefore still form one loop.
Source write_fused_kernel(FusedKernel& kernel, std::vector<std::uint64_t>& words,
                          std::size_t max_direct_words);

} // namespace weft::codegen::cuda
