#include "tools/formats/svg.hpp"

#include <weft/dsl/integers.hpp>

#include <algorithm>
#include <cmath>
#include <format>

namespace weft::formats {
namespace {

constexpr double svg_width = 1200;
constexpr double panel_margin = 4;
constexpr double caption_height = 16;

std::string escape_xml(std::string_view text) {
    std::string escaped;
    for (const char c : text) {
        escaped +=
            c == '<' || c == '>' || c == '&' ? std::format("&#{};", static_cast<int>(c)) : std::string(1, c);
    }
    return escaped;
}

} // namespace

bool is_finite(vec2 point) {
    return std::isfinite(point.x) && std::isfinite(point.y);
}

SvgPanelGrid::SvgPanelGrid(int panel_count, std::string_view style, int group_size)
    : column_count_(group_size *
                    std::max(1, static_cast<int>(std::ceil(std::sqrt(panel_count) / group_size)))),
      panel_size_(svg_width / column_count_) {
    const int row_count = std::max(1, static_cast<int>(ceil_div(panel_count, column_count_)));
    text_ = std::format(
        R"(<svg xmlns="http://www.w3.org/2000/svg" width="{0}" height="{1:.0f}" viewBox="0 0 {0} {1:.0f}">
<style>
text {{ font: 11px sans-serif; fill: #5b6470 }}
path, line {{ stroke-linejoin: round; stroke-linecap: round }}
.panel {{ fill: #eef2ea }} .flagged {{ fill: #fbe3e0; stroke: #c8372d }}
{2}
</style>
<rect width="100%" height="100%" fill="#fff"/>
)",
        svg_width, row_count * panel_size_, style);
}

void SvgPanelGrid::begin_panel(Points extent, double margin, std::string_view caption, bool is_flagged) {
    const int row = next_panel_ / column_count_;
    const vec2d corner{((next_panel_++ % column_count_) * panel_size_) + panel_margin,
                       (row * panel_size_) + panel_margin};
    const double inner_size = panel_size_ - (2 * panel_margin);
    text_ += std::format(
        "<rect class=\"{0}\" x=\"{1:.1f}\" y=\"{2:.1f}\" width=\"{3:.1f}\" height=\"{3:.1f}\" rx=\"6\"/>\n",
        is_flagged ? "flagged" : "panel", corner.x, corner.y, inner_size);
    text_ += std::format("<text x=\"{:.1f}\" y=\"{:.1f}\">{}</text>\n", corner.x + 6, corner.y + 13,
                         escape_xml(caption));

    vec2d low{HUGE_VAL, HUGE_VAL};
    vec2d high{-HUGE_VAL, -HUGE_VAL};
    for (const vec2 point : extent) {
        if (is_finite(point)) {
            low = {std::min<double>(low.x, point.x), std::min<double>(low.y, point.y)};
            high = {std::max<double>(high.x, point.x), std::max<double>(high.y, point.y)};
        }
    }
    const double span = std::max(high.x - low.x, high.y - low.y) + (2 * margin);
    scale_ = span > 0 ? (inner_size - caption_height - (3 * panel_margin)) / span : 1;
    origin_ = {corner.x + (inner_size / 2) - (scale_ * (low.x + high.x) / 2),
               corner.y + ((inner_size + caption_height) / 2) + (scale_ * (low.y + high.y) / 2)};
}

vec2d SvgPanelGrid::to_image_coordinates(vec2 point) const {
    return {origin_.x + (scale_ * point.x), origin_.y - (scale_ * point.y)};
}

void SvgPanelGrid::draw_loops(std::string_view style, const std::vector<Points>& outlines) {
    std::string path;
    for (const Points outline : outlines) {
        char command = 'M';
        for (const vec2 point : outline) {
            if (is_finite(point)) {
                path += std::format("{}{:.1f} {:.1f}", command, to_image_coordinates(point).x,
                                    to_image_coordinates(point).y);
                command = 'L';
            }
        }
        path += command == 'L' ? "Z" : "";
    }
    text_ += std::format("<path class=\"{}\" d=\"{}\"/>\n", style, path);
}

void SvgPanelGrid::draw_line(std::string_view style, vec2 from, vec2 to) {
    if (is_finite(from) && is_finite(to)) {
        text_ += std::format("<line class=\"{}\" x1=\"{:.1f}\" y1=\"{:.1f}\" x2=\"{:.1f}\" y2=\"{:.1f}\"/>\n",
                             style, to_image_coordinates(from).x, to_image_coordinates(from).y,
                             to_image_coordinates(to).x, to_image_coordinates(to).y);
    }
}

void SvgPanelGrid::draw_disc(std::string_view style, vec2 center, double radius) {
    if (is_finite(center)) {
        text_ += std::format("<circle class=\"{}\" cx=\"{:.1f}\" cy=\"{:.1f}\" r=\"{:.1f}\"/>\n", style,
                             to_image_coordinates(center).x, to_image_coordinates(center).y,
                             std::max(radius * scale_, 1.5));
    }
}

void SvgPanelGrid::draw_label(std::string_view style, vec2 position, std::string_view text) {
    if (is_finite(position)) {
        text_ += std::format("<text class=\"{}\" x=\"{:.1f}\" y=\"{:.1f}\">{}</text>\n", style,
                             to_image_coordinates(position).x + 4, to_image_coordinates(position).y - 4,
                             escape_xml(text));
    }
}

std::string SvgPanelGrid::finish() && {
    return std::move(text_) + "</svg>\n";
}

} // namespace weft::formats
