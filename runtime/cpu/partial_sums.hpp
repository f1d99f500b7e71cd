#pragma once

#include "runtime/graph/arguments.hpp"

namespace weft::runtime::cpu {

/// Privatized accumulators for the arrays that a launch updates with atomic adds. Worker 0 updates the arrays
/// themselves, and every other worker updates a private copy.
class PartialSums {
public:
    PartialSums(const Launch& launch, int worker_count);

    std::span<const Placement> placements() const { return placements_; }

    /// Adds the private copies to the arrays, and resets them for the next execution.
    void reduce() const;

private:
    struct PrivateCopy {
        Storage* array;
        std::shared_ptr<std::byte> memory;
    };

    std::vector<PrivateCopy> copies_;
    std::vector<Placement> placements_;
};

} // namespace weft::runtime::cpu
