#pragma once

#include "tools/jobs/script.hpp"

#include <weft/kernels/scene.hpp>
#include <weft/runtime/device.hpp>

namespace weft::jobs {

/// The valid range of each component of a position, velocity or direction.
inline constexpr Bounds coordinate_bounds{-1e9, 1e9};

/// Reads "bodies", "obstacles" and the files that they reference. Throws `OutOfMemory` as soon as the meshes
/// alone exceed the memory of `device`. The simulation validates the meshes.
elastic::Scene read_scene(Script& script, const Device& device);

} // namespace weft::jobs
