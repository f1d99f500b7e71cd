#pragma once

#include <weft/kernels/scene.hpp>

namespace weft::test {

/// Returns the surface faces of all bodies, with scene-wide vertex indices.
std::vector<vec3i> collect_surface_faces(const elastic::Scene& scene);

/// Counts the intersections of edges with non-adjacent faces, plus the vertices inside obstacles. It shares
/// no code with the solver.
int count_intersections(const elastic::Scene& scene, const std::vector<vec3i>& faces,
                        std::span<const vec3d> x);

} // namespace weft::test
