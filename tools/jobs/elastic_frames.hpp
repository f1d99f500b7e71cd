#pragma once

#include "tools/formats/vtk.hpp"
#include "tools/jobs/results.hpp"

namespace weft::jobs {

/// Selects the simulation frames that are written to each output file. Frame 0 is the initial state, and
/// frame k is the state after k steps.
struct FramePlan {
    int steps = 100;
    int vtk_every = 1; ///< 0 disables VTK output.

    /// Both selections include the first and the last frame.
    bool has_vtk_file(int frame) const;
    bool is_preview_frame(int frame) const;

    std::vector<std::string> get_file_names() const;
    StorageSize compute_storage_size(const elastic::Scene& scene) const;
};

/// Writes each frame as it is produced. Only the frames of the preview are kept in memory.
class FrameWriter {
public:
    /// `scene` must be valid. If `writes_files` is false, only the positions array is produced.
    FrameWriter(const FramePlan& plan, const elastic::Scene& scene, ResultSink& results, bool writes_files);

    void add_frame(int frame, double time, const DeviceArray<vec3d>& positions);
    void finish(vec3d gravity);

private:
    FramePlan plan_;
    const elastic::Scene& scene_;
    ResultSink& results_;
    bool writes_files_;
    std::optional<formats::VtkFrameEncoder> vtk_encoder_;
    std::vector<formats::VtkSeriesEntry> series_;
    std::vector<std::vector<vec3d>> preview_frames_;
};

template <class Element>
std::size_t count_scene_elements(const elastic::Scene& scene, std::vector<Element> elastic::Body::* member) {
    std::size_t total = 0;
    for (const elastic::Body& body : scene.bodies) {
        total += (body.*member).size();
    }
    return total;
}

} // namespace weft::jobs
