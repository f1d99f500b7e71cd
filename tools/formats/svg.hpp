#pragma once

#include <weft/dsl/host_types.hpp>

#include <span>
#include <string_view>
#include <vector>

namespace weft::formats {

using Points = std::span<const vec2>;

bool is_finite(vec2 point);

/// An SVG image with a grid of square panels. Each panel is a 2-D drawing, scaled to fit, with y pointing up.
class SvgPanelGrid {
public:
    /// `style` is the CSS style sheet for the classes passed to the drawing functions. Each group of
    /// `group_size` consecutive panels stays in one row.
    SvgPanelGrid(int panel_count, std::string_view style, int group_size = 1);

    /// Starts the next panel, fitted to the finite points of `extent` plus `margin` on each side.
    void begin_panel(Points extent, double margin, std::string_view caption, bool is_flagged);

    /// Draws one path with a closed subpath for each of `outlines`. Non-finite points are skipped.
    void draw_loops(std::string_view style, const std::vector<Points>& outlines);
    void draw_line(std::string_view style, vec2 from, vec2 to);
    /// The drawn radius is at least 1.5 pixels.
    void draw_disc(std::string_view style, vec2 center, double radius);
    void draw_label(std::string_view style, vec2 position, std::string_view text);

    std::string finish() &&;

private:
    vec2d to_image_coordinates(vec2 point) const;

    int column_count_;
    double panel_size_;
    int next_panel_ = 0;
    double scale_ = 1;
    vec2d origin_{};
    std::string text_;
};

} // namespace weft::formats
