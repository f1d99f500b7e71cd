#include "runtime/cpu/cost_model.hpp"
#include "runtime/cpu/dispatch.hpp"
#include "runtime/cpu/partial_sums.hpp"
#include "runtime/cpu/variant.hpp"

#include <algorithm>
#include <utility>

namespace weft::runtime::cpu {
namespace {

/// A grid launch. Its threads are numbered in row-major order and divided into lines along the lane
/// coordinate.
class GridLaunch {
public:
    GridLaunch(DeviceState& device, const Launch& launch)
        : atomic_strategy_(choose_atomic_strategy(launch, device.target(), device.thread_count())),
          partial_sums_(atomic_strategy_ == AtomicStrategy::Privatized
                            ? std::make_unique<PartialSums>(launch, device.thread_count())
                            : nullptr),
          call_(device, launch, partial_sums_ ? partial_sums_->placements() : std::array{Placement()}),
          thread_count_(launch.thread_count()) {
        const codegen::Variant& variant = call_.kernel().lowered.variant;
        if (variant.is_delinearized || variant.is_scalar) {
            extents_ = {static_cast<int>(call_.line_length()),
                        static_cast<int>(thread_count_ / call_.line_length()), 1, 1};
        } else if (variant.is_flat) {
            extents_[0] = static_cast<int>(thread_count_);
        } else {
            std::ranges::reverse_copy(launch.dimensions, extents_.begin());
        }
        // Short lines are not split between workers, because a split would create partial packets.
        const int packet_size = device.target().lane_count * variant.interleave_factor;
        step_ = extents_[0] < thread_count_ && extents_[0] < 64 * packet_size ? extents_[0] : packet_size;
        const ir::Usage& usage = launch.kernel->usage;
        // The trip count of a loop is unknown, so each thread with a loop is assumed to be worth a task.
        thread_ns_ = usage.has_loops ? cost_model.min_parallel_ns
                                     : estimate_packet_ns(usage) / device.target().lane_count;
    }

    KernelCall& call() { return call_; }

    /// Runs `grids`, a sequence of fused launches. Returns false if a kernel faulted.
    static bool run(DeviceState& device, std::span<const GridLaunch> grids) {
        const GridLaunch& first = grids.front();
        double thread_ns = 0;
        std::int64_t step = 1;
        for (const GridLaunch& grid : grids) {
            thread_ns += grid.thread_ns_;
            step = std::max<std::int64_t>(step, grid.step_);
        }
        const auto thread_count = static_cast<double>(first.thread_count_);
        FirstFault fault;
        if (first.atomic_strategy_ == AtomicStrategy::Serial ||
            thread_count * thread_ns <= cost_model.min_parallel_ns) {
            run_in_chunks(grids, 0, 0, first.thread_count_, step, fault);
        } else {
            const auto grain_size = static_cast<std::int64_t>(cost_model.min_parallel_ns / thread_ns) / step;
            device.workers().parallel_for((first.thread_count_ + step - 1) / step,
                                          std::max<std::int64_t>(grain_size, 1),
                                          [&](int worker, std::int64_t begin, std::int64_t end) {
                run_in_chunks(grids, worker, begin * step, std::min(end * step, first.thread_count_), step,
                              fault);
            });
        }
        if (first.partial_sums_) {
            first.partial_sums_->reduce();
        }
        return fault.report(device);
    }

private:
    /// Runs all of `grids` on one chunk of threads at a time, so that data written by one launch is still
    /// cached when the next launch reads it.
    static void run_in_chunks(std::span<const GridLaunch> grids, int worker, std::int64_t begin,
                              std::int64_t end, std::int64_t step, FirstFault& fault) {
        const std::int64_t chunk_size = grids.size() == 1 ? end : (1024 / step + 1) * step;
        for (; begin < end; begin += chunk_size) {
            for (std::int64_t position = 0; const GridLaunch& grid : grids) {
                grid.run_threads(worker, begin, std::min(begin + chunk_size, end), position, fault);
                position += grid.thread_count_;
            }
        }
    }

    void run_threads(int worker, std::int64_t begin, std::int64_t end, std::int64_t position,
                     FirstFault& fault) const {
        codegen::cpu::Span span;
        for (std::int64_t remaining_index = begin, k = 0; remaining_index > 0;
             remaining_index /= extents_.at(k++)) {
            span.coordinates.at(k) = static_cast<int>(remaining_index % extents_.at(k));
        }
        while (begin < end && fault.precedes(position + begin)) {
            span.end =
                static_cast<int>(std::min<std::int64_t>(span.coordinates[0] + end - begin, extents_[0]));
            call_.run(worker, span, fault, position + begin);
            begin += span.end - std::exchange(span.coordinates[0], 0);
            for (std::size_t k = 1; k < extents_.size() && ++span.coordinates.at(k) == extents_.at(k); ++k) {
                span.coordinates.at(k) = 0;
            }
        }
    }

    AtomicStrategy atomic_strategy_;
    std::unique_ptr<PartialSums> partial_sums_;
    KernelCall call_;
    std::int64_t thread_count_;
    std::array<int, codegen::coordinate_count> extents_{1, 1, 1, 1};
    int step_ = 1; ///< Work is partitioned in multiples of this many threads.
    double thread_ns_ = 0;
};

class GridDispatch final : public Dispatch {
public:
    GridDispatch(DeviceState& device, std::span<const Operation> fused_launches) : device_(device) {
        for (const Operation& operation : fused_launches) {
            grids_.emplace_back(device, std::get<Launch>(operation));
        }
    }

    void collect_calls(std::vector<KernelCall*>& calls) override {
        std::ranges::transform(grids_, std::back_inserter(calls),
                               [](GridLaunch& grid) { return &grid.call(); });
    }

    bool run() override { return GridLaunch::run(device_, grids_); }

private:
    DeviceState& device_;
    std::vector<GridLaunch> grids_;
};

} // namespace

std::unique_ptr<Dispatch> make_grid_dispatch(DeviceState& device, std::span<const Operation> fused_launches) {
    return std::make_unique<GridDispatch>(device, fused_launches);
}

void run_grid_once(DeviceState& device, const Launch& launch) {
    const GridLaunch grid(device, launch);
    const auto lock = device.lock_atomics(launch.kernel->usage.atomic_count > 0);
    GridLaunch::run(device, {&grid, 1});
}

} // namespace weft::runtime::cpu
