#include "tools/jobs/elastic_frames.hpp"

#include "tools/formats/montage.hpp"

#include <format>

namespace weft::jobs {
namespace {

constexpr const char* array_name = "positions";
constexpr const char* series_file_name = "frames.vtk.series";
constexpr const char* preview_file_name = "preview.png";

std::string get_vtk_file_name(int frame) {
    return std::format("frame_{:04}.vtk", frame);
}

} // namespace

bool FramePlan::has_vtk_file(int frame) const {
    return vtk_every > 0 && (frame % vtk_every == 0 || frame == steps);
}

bool FramePlan::is_preview_frame(int frame) const {
    constexpr int interval_count = 5;
    for (int k = 0; k <= interval_count; ++k) {
        if (frame == (k * steps + interval_count / 2) / interval_count) {
            return true;
        }
    }
    return false;
}

std::vector<std::string> FramePlan::get_file_names() const {
    std::vector<std::string> names{std::format("{}.npy", array_name), preview_file_name};
    for (int frame = 0; frame <= steps; ++frame) {
        if (has_vtk_file(frame)) {
            names.push_back(get_vtk_file_name(frame));
        }
    }
    if (vtk_every > 0) {
        names.emplace_back(series_file_name);
    }
    return names;
}

StorageSize FramePlan::compute_storage_size(const elastic::Scene& scene) const {
    constexpr double disk_block_bytes = 4096;
    const double array_bytes =
        (steps + 1.0) *
        static_cast<double>(count_scene_elements(scene, &elastic::Body::vertices) * sizeof(vec3d));
    const int vtk_file_count = vtk_every > 0 ? 2 + steps / vtk_every : 0;
    return {.disk_bytes = array_bytes +
                          vtk_file_count *
                              (formats::VtkFrameEncoder::get_max_file_bytes(scene.bodies) + disk_block_bytes),
            .concatenation_bytes = array_bytes};
}

FrameWriter::FrameWriter(const FramePlan& plan, const elastic::Scene& scene, ResultSink& results,
                         bool writes_files)
    : plan_(plan), scene_(scene), results_(results), writes_files_(writes_files) {
    if (writes_files && plan.vtk_every > 0) {
        vtk_encoder_.emplace(scene.bodies);
    }
}

void FrameWriter::add_frame(int frame, double time, const DeviceArray<vec3d>& positions) {
    const std::int64_t vertex_count = positions.size();
    results_.append(array_name, {plan_.steps + 1, vertex_count}, positions.reshaped({1, vertex_count}),
                    vertex_count);
    if (vtk_encoder_ && plan_.has_vtk_file(frame)) {
        series_.push_back({get_vtk_file_name(frame), time});
        results_.write_text(series_.back().name, vtk_encoder_->encode(positions.read()));
    }
    if (writes_files_ && plan_.is_preview_frame(frame)) {
        preview_frames_.push_back(positions.read());
    }
}

void FrameWriter::finish(vec3d gravity) {
    if (vtk_encoder_) {
        results_.write_text(series_file_name, formats::encode_vtk_series(series_));
    }
    if (writes_files_) {
        results_.write_text(
            preview_file_name,
            formats::render_frame_montage(scene_, preview_frames_, {-gravity.x, -gravity.y, -gravity.z}));
    }
}

} // namespace weft::jobs
