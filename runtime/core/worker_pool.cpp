#include "runtime/core/worker_pool.hpp"

#include <weft/dsl/error.hpp>

#include <oneapi/tbb/info.h>

#include <algorithm>
#include <format>

namespace weft::runtime {
namespace {

int choose_worker_count(int requested_count) {
    if (requested_count < 0) {
        throw UserError(std::format("DeviceOptions::threads must not be negative, got {}", requested_count));
    }
    const int available_count = tbb::info::default_concurrency();
    return requested_count == 0 ? available_count : std::min(requested_count, available_count);
}

} // namespace

WorkerPool::WorkerPool(int requested_count) : count_(choose_worker_count(requested_count)), arena_(count_) {}

} // namespace weft::runtime
