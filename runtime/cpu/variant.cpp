#include "runtime/cpu/variant.hpp"

#include "runtime/cpu/cost_model.hpp"
#include "runtime/graph/arguments.hpp"

#include <weft/dsl/integers.hpp>

#include <algorithm>

namespace weft::runtime::cpu {
namespace {

using codegen::cpu::Target;

bool can_privatize(const Launch& launch, std::size_t parameter) {
    const Argument& argument = launch.arguments[parameter];
    const Type type = argument.array->type();
    return launch.kernel->usage.arrays[parameter].is_only_accumulated && !argument.view &&
           type.kind != TypeKind::Struct && get_scalar_size(type.scalar) >= 4;
}

/// Returns true if each thread should copy its slice of argument `parameter` to a local array. Per-thread
/// slices otherwise need a gather for every access, so staging pays off for short slices with enough reuse.
bool is_staging_profitable(const Launch& launch, std::size_t parameter) {
    const ir::ArrayUsage& usage = launch.kernel->usage.arrays[parameter];
    const Argument& argument = launch.arguments[parameter];
    const bool has_slice_per_thread = launch.kind == Domain::Kind::Grid
                                          ? launch.kernel->tid_rank == 1 && launch.dimensions.size() == 1
                                          : launch.kind == Domain::Kind::EachRow && argument.counts;
    if (!has_slice_per_thread || !argument.array || argument.view || !usage.accesses_only_tid_slice ||
        usage.has_atomics || argument.array->type().kind == TypeKind::Struct) {
        return false;
    }
    const std::int64_t length = argument.shape().back();
    return length > 0 && length * std::max(argument.array->type().size(), 4) <= cost_model.max_staged_bytes &&
           usage.access_count >= cost_model.min_staged_reuse * static_cast<double>(length);
}

/// Returns the largest power of two up to `max_factor` whose packets cover a line without too many idle
/// lanes.
int fit_interleave_factor(std::int64_t line_length, int max_factor, const Target& target) {
    int factor = max_factor;
    while (factor > 1 && static_cast<double>(line_length) <
                             cost_model.min_lane_utilization *
                                 static_cast<double>(round_up(line_length, factor * target.lane_count))) {
        factor /= 2;
    }
    return factor;
}

/// Returns the interleave factor: the number of SIMD vectors per packet. Interleaving hides dependency
/// latency in loops of at most `max_interleaved_instructions` instructions. Larger loops spill registers, and
/// spatial queries diverge more with more lanes, so both use 1. Loops of atomic updates gain most, because
/// lanes that update the same element combine into one update. A short line of a multidimensional grid gets
/// the widest packet that fits it, which also traverses the line's memory in fewer passes.
int choose_interleave_factor(const Launch& launch, std::int64_t line_length, const Target& target) {
    const ir::Usage& usage = launch.kernel->usage;
    const auto is_local_or_resource = [](const ir::Symbol& symbol) {
        return symbol.kind == ir::SymbolKind::Local || symbol.origin;
    };
    if (launch.kind != Domain::Kind::Grid || !usage.has_loops ||
        usage.instruction_count > cost_model.max_interleaved_instructions ||
        std::ranges::any_of(launch.kernel->symbols, is_local_or_resource)) {
        return 1;
    }
    const int max_factor =
        std::min(cost_model.max_packet_lanes / target.lane_count, cost_model.max_interleave_factor);
    if (launch.dimensions.size() > 1 && line_length <= cost_model.max_short_line_length &&
        usage.atomic_count == 0 && usage.instruction_count <= cost_model.max_short_line_instructions) {
        return fit_interleave_factor(line_length, max_factor, target);
    }
    const int factor = usage.atomic_count >= cost_model.min_update_loop_atomics ? max_factor
                       : usage.atomic_count == 0 ? cost_model.default_interleave_factor
                                                 : 1;
    return line_length >= cost_model.min_interleaved_packets_per_line * factor * target.lane_count ? factor
                                                                                                   : 1;
}

/// Returns true if `launch` should run as scalar code. Vectorizing a few long-running threads would leave
/// most lanes and most workers idle.
bool should_run_scalar(const Launch& launch, int worker_count) {
    return launch.kind == Domain::Kind::Grid && launch.dimensions.size() == 1 &&
           launch.kernel->usage.has_loops &&
           launch.thread_count() <= cost_model.max_scalar_threads_per_worker * worker_count;
}

} // namespace

double estimate_packet_ns(const ir::Usage& usage) {
    return cost_model.packet_overhead_ns + (cost_model.vector_operation_ns * usage.operation_cost);
}

AtomicStrategy choose_atomic_strategy(const Launch& launch, const Target& target, int worker_count) {
    const ir::Usage& usage = launch.kernel->usage;
    if (usage.atomic_count == 0 || worker_count == 1 || launch.kind != Domain::Kind::Grid) {
        return worker_count == 1 ? AtomicStrategy::Serial : AtomicStrategy::Hardware;
    }
    const bool has_overlap = has_overlapping_arrays(launch);
    bool is_contended = has_overlap;
    bool is_privatizable = !has_overlap;
    double bytes = 0;
    for (std::size_t k = 0; k < launch.arguments.size(); ++k) {
        if (usage.arrays[k].has_atomics) {
            is_contended |= !has_disjoint_accesses(launch, k);
            is_privatizable &= can_privatize(launch, k);
            bytes += launch.arguments[k].array->bytes();
        }
    }
    if (!is_contended) {
        return AtomicStrategy::Hardware;
    }
    const auto thread_count = static_cast<double>(launch.thread_count());
    const auto estimate_serial_ns = [&](double update_ns) {
        return thread_count *
               ((estimate_packet_ns(usage) / target.lane_count) + (update_ns * usage.atomic_count));
    };
    const double serial_ns = estimate_serial_ns(cost_model.non_atomic_update_ns);
    const double hardware_ns =
        cost_model.worker_wakeup_ns + (estimate_serial_ns(cost_model.atomic_update_ns) / worker_count);
    const double privatized_ns = cost_model.worker_wakeup_ns + (serial_ns / worker_count) +
                                 (cost_model.privatized_byte_ns * bytes * worker_count);
    if (is_privatizable && privatized_ns < std::min(serial_ns, hardware_ns)) {
        return AtomicStrategy::Privatized;
    }
    // The operation count of a loop is only an estimate and may be far too low, so a launch with a loop stays
    // parallel unless atomic updates dominate its time.
    const bool is_dominated_by_updates =
        estimate_serial_ns(cost_model.atomic_update_ns) > worker_count * serial_ns;
    return (usage.has_loops ? is_dominated_by_updates : serial_ns < hardware_ns) ? AtomicStrategy::Serial
                                                                                 : AtomicStrategy::Hardware;
}

std::int64_t get_delinearized_line_length(const Launch& launch, const Target& target) {
    const std::int64_t line_length = get_tid_divisor(launch);
    return line_length >= cost_model.min_vectors_per_line * target.lane_count &&
                   launch.thread_count() % line_length == 0
               ? line_length
               : 0;
}

bool is_planar(const Storage& array, const Target& target) {
    const Type type = array.type();
    return target.has_wide_permute && array.scope == Storage::Scope::Private && type.component_count > 1 &&
           type.kind != TypeKind::Struct;
}

codegen::Variant choose_variant(const Launch& launch, const Target& target, int worker_count) {
    // Flatten a grid with a short last dimension, because packets along it would have mostly idle lanes.
    const bool has_short_lines =
        launch.dimensions.size() > 1 &&
        launch.dimensions.back() < cost_model.min_vectors_per_line * target.lane_count;
    codegen::Variant variant = make_variant(launch, has_short_lines);
    const std::int64_t delinearized_length = get_delinearized_line_length(launch, target);
    variant.is_scalar = should_run_scalar(launch, worker_count);
    variant.is_delinearized = delinearized_length > 0 && !variant.is_scalar;
    const std::int64_t line_length = variant.is_delinearized ? delinearized_length
                                     : has_short_lines       ? launch.thread_count()
                                                             : launch.dimensions.back();
    variant.interleave_factor = variant.is_scalar ? 1 : choose_interleave_factor(launch, line_length, target);
    const bool has_no_concurrent_updates =
        choose_atomic_strategy(launch, target, worker_count) != AtomicStrategy::Hardware;
    for (std::size_t k = 0; k < launch.arguments.size(); ++k) {
        codegen::ArraySpecialization& specialization = variant.arrays[k];
        specialization.has_no_guard_region = launch.arguments[k].array && launch.arguments[k].array->wrapped;
        specialization.planar = launch.arguments[k].array && is_planar(*launch.arguments[k].array, target);
        if (!variant.arrays_overlap && !variant.is_scalar && is_staging_profitable(launch, k)) {
            specialization.staged = true;
            specialization.last_extent = static_cast<std::uint8_t>(launch.arguments[k].shape().back());
        }
        if (launch.kernel->usage.arrays[k].has_atomics) {
            const bool is_row_parameter = launch.kernel->symbols[k].kind != ir::SymbolKind::Array;
            specialization.exclusive =
                has_no_concurrent_updates || (is_row_parameter && !variant.arrays_overlap);
            specialization.has_single_writer =
                !is_row_parameter && !variant.arrays_overlap && has_disjoint_accesses(launch, k);
        }
    }
    return variant;
}

} // namespace weft::runtime::cpu
