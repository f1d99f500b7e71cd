#pragma once

#include <weft/dsl/host_types.hpp>

#include <span>
#include <string>

namespace weft::formats {

inline constexpr int max_image_size = 8192;

/// Returns the contents of a PNG file. `pixels` is in row-major order, top row first. Each channel is clamped
/// to [0, 1].
std::string encode_png(std::span<const vec3> pixels, int width);

} // namespace weft::formats
