#pragma once

#include <weft/kernels/scene.hpp>

namespace weft::formats {

/// Encodes each frame of a scene as a binary legacy VTK file. The cell array "body" contains the zero-based
/// body index of each element.
class VtkFrameEncoder {
public:
    /// The vertex indices of all elements must be in range.
    explicit VtkFrameEncoder(std::span<const elastic::Body> bodies);

    /// `positions` has the vertices of all bodies, concatenated in order.
    std::string encode(std::span<const vec3d> positions) const;

    /// Returns an upper bound on the size of one encoded frame of `bodies`.
    static double get_max_file_bytes(std::span<const elastic::Body> bodies);

private:
    std::string cells_; ///< The sections after POINTS, which are identical in every frame.
};

struct VtkSeriesEntry {
    std::string name; ///< Must not contain characters that JSON escapes.
    double time;
};

/// Returns the index file with which ParaView plays `files` as an animation. Its name must end in
/// ".vtk.series".
std::string encode_vtk_series(std::span<const VtkSeriesEntry> files);

} // namespace weft::formats
