#pragma once

#include <weft/kernels/gates.hpp>
#include <weft/kernels/tracks.hpp>

/// SVG previews of the first courses of a batch. `first_env` is the environment index of row 0.
namespace weft::jobs {

/// If `input` has centerlines, each track gets two panels: the input and the result.
std::string draw_tracks(const Tracks& tracks, const std::optional<RowArray<vec2>>& input, int first_env);

/// If `input` has anchors, a dot marks the initial position of each gate.
std::string draw_gates(const Gates& gates, const GateSettings& settings,
                       const std::optional<RowArray<vec2>>& input, int first_env);

} // namespace weft::jobs
