#pragma once

#include <weft/dsl/host_types.hpp>

#include <span>

/// Translates courses in map coordinates, so that their detail survives the conversion to float32.
namespace weft::jobs {

/// Returns the center of the bounding box of the finite `points` if its distance from (0, 0) exceeds ten
/// times the size of the box, and otherwise (0, 0). The size is at least `min_size`.
vec2d choose_origin(std::span<const vec2d> points, double min_size = 0);

/// Writes `points` minus `origin` to the start of `destination`.
void narrow_points(std::span<const vec2d> points, vec2d origin, std::span<vec2> destination);

} // namespace weft::jobs
