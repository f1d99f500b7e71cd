#include "tools/jobs/previews.hpp"

#include "tools/formats/svg.hpp"

#include <algorithm>
#include <format>

namespace weft::jobs {
namespace {

std::vector<vec2> read_row(const RowArray<vec2>& array, int row) {
    return array.read(std::int64_t{row} * array.rows().capacity(), array.rows().counts().read(row, 1)[0]);
}

/// Returns the environment index followed by the name of its first fault reason, if any.
std::string format_caption(int env, int faults, std::span<const FaultReason> reasons) {
    const auto reason = std::ranges::find_if(
        reasons, [&](const FaultReason& candidate) { return (faults & candidate.bit) != 0; });
    return std::format("{} {}", env, reason != reasons.end() ? reason->name : "");
}

} // namespace

std::string draw_tracks(const Tracks& tracks, const std::optional<RowArray<vec2>>& input, int first_env) {
    const int shown_count = std::min(tracks.rows.size(), input ? 8 : 36);
    formats::SvgPanelGrid grid(
        input ? 2 * shown_count : shown_count,
        ".road { fill: #454b54; fill-rule: evenodd; stroke: #1f2329 }\n"
        ".middle { fill: none; stroke: #f3e9c6; stroke-width: .8; stroke-dasharray: 4 5 }\n"
        ".given { fill: none; stroke: #2f8fdd } .start { stroke: #f0483c; stroke-width: 3 }",
        input ? 2 : 1);
    for (int row = 0; const int faults : tracks.faults.read(0, shown_count)) {
        const std::vector<vec2> outer = read_row(tracks.outer, row);
        const std::vector<vec2> inner = read_row(tracks.inner, row);
        const std::vector<vec2> input_points = input ? read_row(*input, row) : std::vector<vec2>();
        std::vector<vec2> extent = outer;
        extent.append_range(inner);
        extent.append_range(input_points);
        if (input) {
            grid.begin_panel(extent, 0, std::format("{} as given", first_env + row), false);
            grid.draw_loops("given", {input_points});
        }
        grid.begin_panel(extent, 0, format_caption(first_env + row, faults, track_fault::reasons),
                         faults != 0);
        if (!outer.empty()) {
            grid.draw_loops("road", {outer, inner});
            grid.draw_loops("middle", {read_row(tracks.center, row)});
            grid.draw_line("start", outer[0], inner[0]);
        }
        ++row;
    }
    return std::move(grid).finish();
}

std::string draw_gates(const Gates& gates, const GateSettings& settings,
                       const std::optional<RowArray<vec2>>& input, int first_env) {
    const int shown_count = std::min(gates.rows.size(), 16);
    formats::SvgPanelGrid grid(shown_count,
                               ".route { fill: none; stroke: #8793a1; stroke-dasharray: 3 4 }\n"
                               ".sphere { fill: #2f8fdd; fill-opacity: .25; stroke: #2f8fdd }\n"
                               ".given { fill: #8793a1 } .bar { stroke: #e0571c; stroke-width: 3 }\n"
                               ".order { fill: #1f2329 }");
    for (int row = 0; const int faults : gates.faults.read(0, shown_count)) {
        const std::vector<vec2> position = read_row(gates.position, row);
        const std::vector<vec2> left = read_row(gates.left, row);
        const std::vector<vec2> right = read_row(gates.right, row);
        grid.begin_panel(position, std::max(settings.gate_radius, settings.gate_width / 2),
                         format_caption(first_env + row, faults, gate_fault::reasons), faults != 0);
        grid.draw_loops("route", {position});
        for (const vec2 anchor : input && !position.empty() ? read_row(*input, row) : std::vector<vec2>()) {
            grid.draw_disc("given", anchor, 0);
        }
        for (std::size_t k = 0; k < position.size(); ++k) {
            grid.draw_disc("sphere", position[k], settings.gate_radius);
            grid.draw_line("bar", left[k], right[k]);
            grid.draw_label("order", position[k], std::to_string(k));
        }
        ++row;
    }
    return std::move(grid).finish();
}

} // namespace weft::jobs
