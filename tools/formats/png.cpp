#include "tools/formats/png.hpp"

#define STB_IMAGE_WRITE_IMPLEMENTATION
#define STB_IMAGE_WRITE_STATIC
#include <stb/stb_image_write.h>

#include <cmath>
#include <vector>

namespace weft::formats {

std::string encode_png(std::span<const vec3> pixels, int width) {
    std::vector<std::uint8_t> channel_bytes;
    channel_bytes.reserve(3 * pixels.size());
    for (const vec3& pixel : pixels) {
        for (const float channel : {pixel.x, pixel.y, pixel.z}) {
            channel_bytes.push_back(std::lround(255 * std::fmin(std::fmax(channel, 0), 1))); // NaN becomes 0.
        }
    }
    std::string file;
    const auto append_bytes = [](void* output, void* bytes, int count) {
        static_cast<std::string*>(output)->append(static_cast<const char*>(bytes), count);
    };
    if (stbi_write_png_to_func(append_bytes, &file, width, static_cast<int>(pixels.size() / width), 3,
                               channel_bytes.data(), 0) == 0) {
        throw std::bad_alloc();
    }
    return file;
}

} // namespace weft::formats
