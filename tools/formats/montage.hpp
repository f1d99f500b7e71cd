#pragma once

#include <weft/kernels/scene.hpp>

namespace weft::formats {

/// Returns a PNG image with one panel for each of `frames`, in row-major order. All panels use one camera,
/// fitted to all frames. Each frame has the vertex positions of all bodies. If `up` is zero, +y is used.
std::string render_frame_montage(const elastic::Scene& scene, std::span<const std::vector<vec3d>> frames,
                                 vec3d up);

} // namespace weft::formats
