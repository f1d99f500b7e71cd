#include <weft/kernels/course_generator.hpp>

namespace weft {
namespace {

const Kernel select_rows_kernel{
    "select_rows_kernel(mask, ignore_mask, use_consecutive_seeds, first_seed, seed, active)",
    [](PerRow<const bool> mask, Bool ignore_mask, Bool use_consecutive_seeds, Int first_seed,
       PerRow<int> seed, PerRow<bool> active) {
    *seed = select(use_consecutive_seeds, first_seed + row(), *seed);
    *active = ignore_mask | *mask;
}};

} // namespace

CourseGenerator::CourseGenerator(const Rows& rows, const Pipeline& pipeline)
    : seeds_(rows.device(), rows.size()), mask_(rows.device(), rows.size()),
      graph_(rows.device().capture([&] {
          const DeviceArray<bool> active(rows.device(), rows.size());
          launch(select_rows_kernel, each_row(rows), mask_, ignore_mask_, use_consecutive_seeds_, first_seed_,
                 seeds_, active);
          pipeline(seeds_, active);
      })) {}

void CourseGenerator::generate(int first_seed) const {
    replay(true, first_seed);
}

void CourseGenerator::generate(std::span<const int> seeds) const {
    seeds_.write(seeds);
    replay(true, {});
}

void CourseGenerator::regenerate(std::span<const std::uint8_t> mask, std::span<const int> seeds) const {
    mask_.write(mask);
    seeds_.write(seeds);
    regenerate();
}

void CourseGenerator::regenerate() const {
    replay(false, {});
}

void CourseGenerator::replay(bool ignore_mask, std::optional<int> first_seed) const {
    ignore_mask_.set(ignore_mask);
    use_consecutive_seeds_.set(first_seed.has_value());
    first_seed_.set(first_seed.value_or(0));
    graph_.replay();
}

TrackGenerator::TrackGenerator(const Tracks& tracks, const TrackSettings& settings)
    : CourseGenerator(
          tracks.rows,
          [&](const auto& seeds, const auto& active) { generate_tracks(seeds, settings, tracks, active); }),
      tracks_(tracks) {}

GateGenerator::GateGenerator(const Gates& gates, const GateSettings& settings)
    : CourseGenerator(
          gates.rows,
          [&](const auto& seeds, const auto& active) { generate_gates(seeds, settings, gates, 0, active); }),
      gates_(gates) {}

} // namespace weft
