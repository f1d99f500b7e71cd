#pragma once

#include <weft/kernels/gates.hpp>
#include <weft/kernels/tracks.hpp>

#pragma GCC visibility push(default)

/// Course generation for simulators. A generator allocates and compiles at construction, and every call
/// writes to the same device arrays.
namespace weft {

/// Each `generate` or `regenerate` call enqueues one graph replay and allocates no memory.
class CourseGenerator {
public:
    /// Environment e gets the seed `first_seed + e`.
    void generate(int first_seed) const;
    void generate(std::span<const int> seeds) const;

    /// Regenerates the courses whose `mask` entry is nonzero. Both spans have one entry per environment.
    void regenerate(std::span<const std::uint8_t> mask, std::span<const int> seeds) const;
    /// Reads the mask and the seeds from the device arrays `mask()` and `seeds()`, which kernels may write.
    void regenerate() const;

    const DeviceArray<int>& seeds() const { return seeds_; }
    const DeviceArray<bool>& mask() const { return mask_; }

protected:
    using Pipeline = std::function<void(const DeviceArray<int>& seeds, const DeviceArray<bool>& active)>;

    CourseGenerator(const Rows& rows, const Pipeline& pipeline);

private:
    void replay(bool ignore_mask, std::optional<int> first_seed) const;

    DeviceArray<int> seeds_;
    DeviceArray<bool> mask_;
    Parameter<bool> ignore_mask_;
    Parameter<bool> use_consecutive_seeds_;
    Parameter<int> first_seed_;
    Graph graph_;
};

class TrackGenerator : public CourseGenerator {
public:
    TrackGenerator(const Device& device, std::int64_t env_count, const TrackSettings& settings = {},
                   int capacity = default_bead_capacity)
        : TrackGenerator(Tracks(Rows(device, env_count, capacity)), settings) {}

    const Tracks& tracks() const { return tracks_; }

private:
    TrackGenerator(const Tracks& tracks, const TrackSettings& settings);

    Tracks tracks_;
};

class GateGenerator : public CourseGenerator {
public:
    GateGenerator(const Device& device, std::int64_t env_count, const GateSettings& settings = {})
        : GateGenerator(Gates(device, env_count, settings), settings) {}

    const Gates& gates() const { return gates_; }

private:
    GateGenerator(const Gates& gates, const GateSettings& settings);

    Gates gates_;
};

} // namespace weft

#pragma GCC visibility pop
