// Runs a kernel's threads as fibers, which synchronize at barriers and shuffles.

#include "tests/cuda_emulator/gpu.hpp"

#include <boost/context/fiber.hpp>
#include <boost/context/pooled_fixedsize_stack.hpp>

#include <algorithm>
#include <bit>
#include <ranges>
#include <span>
#include <utility>

namespace cuda_emulator {
namespace {

constexpr unsigned warp_size = 32;

/// The threads of one cluster. A kernel without clusters has one block in each.
class Cluster {
public:
    Cluster(const Kernel& kernel, const Launch& launch, unsigned index)
        : kernel_(kernel), launch_(launch), first_block_(index * kernel.cluster_size),
          thread_{.block_size = {launch.thread_count},
                  .grid_size = {launch.block_count},
                  .synchronize = synchronize,
                  .exchange = exchange,
                  .find_active_lanes = find_active_lanes},
          fibers_(std::size_t{kernel.cluster_size} * launch.thread_count),
          runnable_(std::from_range, std::views::iota(0UZ, fibers_.size())) {}

    /// Fails the launch if threads wait at different barriers, or for a thread that has exited.
    void run() {
        current_cluster = this;
        while (!runnable_.empty() || release_converged_lanes()) {
            std::swap(runnable_[get_random_engine()() % runnable_.size()], runnable_.back());
            current_ = runnable_.back();
            runnable_.pop_back();
            thread_.block.x = first_block_ + (current_ / launch_.thread_count);
            thread_.thread.x = current_ % launch_.thread_count;
            boost::context::fiber& context = fibers_[current_].context;
            context = (context ? std::move(context) : create_context()).resume();
        }
        get_controls().last_kernel_barrier_count = fibers_.front().barrier_count;
        require(!has_diverged_ &&
                    std::ranges::none_of(fibers_, [](const Fiber& fiber) { return bool{fiber.context}; }),
                CUDA_ERROR_LAUNCH_FAILED);
    }

private:
    struct Fiber {
        boost::context::fiber context; ///< Empty before the thread starts and after it exits.
        int barrier_count = 0;
        unsigned value = 0;
        int source_lane = 0;
        unsigned result = 0;
    };

    /// The threads that are blocked at one synchronization point.
    struct Group {
        int line = 0;
        std::vector<std::size_t> arrived;
    };

    boost::context::fiber create_context() {
        constexpr std::size_t stack_bytes = 64 << 10;
        static boost::context::pooled_fixedsize_stack stacks(stack_bytes);
        return {std::allocator_arg, stacks, [this](boost::context::fiber&& scheduler) {
            scheduler_ = std::move(scheduler);
            kernel_.run(&thread_, launch_.parameter.data());
            return std::move(scheduler_);
        }};
    }

    /// Suspends the current thread until `size` threads arrive at `group`. The last to arrive calls
    /// `complete`.
    template <class Complete>
    void wait(Group& group, int line, std::size_t size, const Complete& complete) {
        has_diverged_ |= !group.arrived.empty() && group.line != line;
        group.line = line;
        group.arrived.push_back(current_);
        if (group.arrived.size() == size) {
            complete();
            runnable_.append_range(group.arrived);
            group.arrived.clear();
        }
        scheduler_ = std::move(scheduler_).resume();
    }

    static void synchronize(int line, bool cluster) {
        Cluster& self = *current_cluster;
        if (++self.fibers_[self.current_].barrier_count != get_controls().skipped_barrier) {
            self.wait(self.groups_[{cluster ? SIZE_MAX : self.thread_.block.x, 0}], line,
                      cluster ? self.fibers_.size() : self.launch_.thread_count, [] {});
        }
    }

    static unsigned exchange(int line, unsigned mask, unsigned value, int source_lane) {
        Cluster& self = *current_cluster;
        const std::size_t first_lane = self.current_ / warp_size * warp_size;
        Fiber& fiber = self.fibers_[self.current_];
        fiber.value = value;
        fiber.source_lane = source_lane;
        self.has_diverged_ |= ((mask >> (self.current_ - first_lane)) & 1) == 0 ||
                              (source_lane >= 0 && ((mask >> source_lane) & 1) == 0);
        Group& group = self.groups_[{first_lane, mask}];
        self.wait(group, line, std::popcount(mask), [&] {
            unsigned any = 0;
            std::ranges::for_each(group.arrived,
                                  [&](std::size_t index) { any |= self.fibers_[index].value; });
            for (const std::size_t index : group.arrived) {
                Fiber& lane = self.fibers_[index];
                lane.result = lane.source_lane < 0 ? any : self.fibers_[first_lane + lane.source_lane].value;
            }
        });
        return fiber.result;
    }

    static unsigned find_active_lanes(int line) {
        Cluster& self = *current_cluster;
        const Fiber& fiber = self.fibers_[self.current_];
        self.wait(self.converging_[self.current_ / warp_size], line, SIZE_MAX, [] {});
        return fiber.result;
    }

    /// Resumes the threads that wait in `find_active_lanes`. Returns whether there are any.
    bool release_converged_lanes() {
        for (const auto& [warp, group] : std::exchange(converging_, {})) {
            unsigned mask = 0;
            std::ranges::for_each(group.arrived,
                                  [&](std::size_t index) { mask |= 1U << (index % warp_size); });
            std::ranges::for_each(group.arrived, [&](std::size_t index) { fibers_[index].result = mask; });
            runnable_.append_range(group.arrived);
        }
        return !runnable_.empty();
    }

    static inline Cluster* current_cluster = nullptr;

    const Kernel& kernel_;
    const Launch& launch_;
    unsigned first_block_;
    Thread thread_;
    std::vector<Fiber> fibers_;
    std::vector<std::size_t> runnable_;
    /// Keyed by (block, 0) for a barrier, or by (first lane, mask) for a warp operation.
    std::map<std::pair<std::size_t, unsigned>, Group> groups_;
    std::map<std::size_t, Group> converging_; ///< Keyed by warp.
    std::size_t current_ = 0;
    boost::context::fiber scheduler_;
    bool has_diverged_ = false;
};

} // namespace

void execute(const Launch& launch) {
    const std::shared_ptr<const Library> library = launch.library.lock();
    require(library != nullptr, CUDA_ERROR_ILLEGAL_INSTRUCTION);
    const Kernel& kernel = library->kernel();
    // Unsupported, because one array emulates the shared memory of all blocks of a cluster.
    require(kernel.cluster_size == 1 || launch.shared_bytes == 0, CUDA_ERROR_NOT_SUPPORTED);
    ++get_controls().kernel_launch_count;

    const std::span<unsigned char> shared(kernel.shared, launch.shared_bytes + page_bytes);
    std::vector<unsigned> order(std::from_range,
                                std::views::iota(0U, launch.block_count / kernel.cluster_size));
    std::ranges::shuffle(order, get_random_engine());
    for (const unsigned index : order) {
        std::ranges::fill(shared, poison_byte);
        Cluster(kernel, launch, index).run();
        require(std::ranges::count(shared.last(page_bytes), poison_byte) == page_bytes,
                CUDA_ERROR_ILLEGAL_ADDRESS);
    }
}

} // namespace cuda_emulator
