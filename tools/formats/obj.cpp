#include "tools/formats/meshes.hpp"
#include "tools/formats/scanner.hpp"
#include "tools/formats/text.hpp"
#include "tools/formats/vectors.hpp"

#include <algorithm>
#include <format>

namespace weft::formats {
namespace {

/// Limits the cost of ear clipping, which is cubic in the worst case.
constexpr std::size_t max_concave_corners = 128;

/// A face, projected along its mean normal.
class Polygon {
public:
    Polygon(std::span<const vec3d> vertices, std::vector<int> corners)
        : vertices_(vertices), corners_(std::move(corners)) {
        for (std::size_t k = 2; k < corners_.size(); ++k) {
            normal_ = normal_ + compute_area_normal(vertices_[corners_[0]], vertices_[corners_[k - 1]],
                                                    vertices_[corners_[k]]);
        }
    }

    /// Appends the triangles of the face to `triangles`. Clips ears until the polygon is strictly convex,
    /// because a fan would extend outside a concave face, and contain degenerate triangles at collinear
    /// vertices.
    void triangulate(std::vector<vec3i>& triangles, const Scanner& file) && {
        if (!is_convex() && corners_.size() > max_concave_corners) {
            file.throw_error(
                std::format("a non-convex face has {} corners, but the limit is {}; export triangles",
                            corners_.size(), max_concave_corners));
        }
        while (corners_.size() > 3 && !is_convex()) {
            std::size_t k = 0;
            while (!is_ear(k)) {
                if (++k == corners_.size()) {
                    file.throw_error("the face is self-intersecting or has zero area");
                }
            }
            triangles.push_back(get_corner_triangle(k));
            corners_.erase(corners_.begin() + static_cast<std::ptrdiff_t>(k));
        }
        for (std::size_t k = 2; k < corners_.size(); ++k) {
            triangles.push_back({corners_[0], corners_[k - 1], corners_[k]});
        }
    }

private:
    vec3i get_corner_triangle(std::size_t k) const {
        const std::size_t count = corners_.size();
        return {corners_[(k + count - 1) % count], corners_[k], corners_[(k + 1) % count]};
    }

    /// Returns 1 for a counterclockwise triangle, -1 for a clockwise one, and 0 if it is collinear within
    /// rounding error.
    int compute_orientation(int a, int b, int c) const {
        const double area = dot(normal_, compute_area_normal(vertices_[a], vertices_[b], vertices_[c]));
        const double tolerance = 1e-9 * dot(normal_, normal_);
        return area > tolerance ? 1 : area < -tolerance ? -1 : 0;
    }

    bool is_convex() const {
        for (std::size_t k = 0; k < corners_.size(); ++k) {
            if (const auto [a, b, c] = get_corner_triangle(k); compute_orientation(a, b, c) <= 0) {
                return false;
            }
        }
        return true;
    }

    bool is_ear(std::size_t k) const {
        const vec3i ear = get_corner_triangle(k);
        return compute_orientation(ear.x, ear.y, ear.z) > 0 && std::ranges::none_of(corners_, [&](int other) {
            return other != ear.x && other != ear.y && other != ear.z &&
                   compute_orientation(ear.x, ear.y, other) >= 0 &&
                   compute_orientation(ear.y, ear.z, other) >= 0 &&
                   compute_orientation(ear.z, ear.x, other) >= 0;
        });
    }

    std::span<const vec3d> vertices_;
    std::vector<int> corners_;
    vec3d normal_{};
};

/// Reads the vertex indices of a face. Positive numbers are one-based; negative ones are relative to
/// `preceding_vertex_count`. Texture and normal indices after a slash are ignored.
std::vector<int> read_face(Scanner& file, std::int64_t preceding_vertex_count, std::int64_t vertex_count) {
    std::vector<int> corners;
    for (std::string_view token = file.read_token(); !token.empty(); token = file.read_token()) {
        const std::int64_t number =
            file.parse_integer(token.substr(0, token.find('/', 1)), "a vertex's number");
        if (number == 0 || number > vertex_count || number < -preceding_vertex_count) {
            file.throw_error(number < 0
                                 ? std::format("a face uses vertex {}, but only {} precede it", number,
                                               preceding_vertex_count)
                                 : std::format("a face uses vertex {}, but they are numbered from 1 to {}",
                                               number, vertex_count));
        }
        corners.push_back(static_cast<int>(number < 0 ? preceding_vertex_count + number : number - 1));
    }
    if (corners.size() < 3) {
        file.throw_error(std::format("a face needs at least 3 corners, not {}", corners.size()));
    }
    return corners;
}

/// Throws if ignoring the statement that starts with `keyword` would lose geometry or renumber the vertices.
void check_ignored_keyword(const Scanner& file, std::string_view keyword) {
    if (keyword == "surf" || keyword == "call") {
        file.throw_error(
            std::format("\"{}\" statements are not supported; export one polygon mesh", keyword));
    }
    // Matches a damaged "v" or "f", such as "V", "v1.0" or "f,1,2,3".
    const std::string name = to_lowercase(keyword.substr(keyword.starts_with('"') ? 1 : 0));
    if ((name.starts_with('v') || name.starts_with('f')) &&
        (name.size() == 1 || name[1] < 'a' || name[1] > 'z')) {
        file.throw_unexpected_token(R"("v" or "f", followed by a space)", keyword);
    }
}

} // namespace

elastic::Body read_obj(const std::filesystem::path& path) {
    Scanner file(path);
    elastic::Body body;
    // Read all vertices first, because a face may precede the vertices that it references.
    while (file.advance_line()) {
        if (const std::string_view keyword = file.read_token(); keyword == "v") {
            body.vertices.push_back(file.read_point());
        } else if (keyword != "f") {
            check_ignored_keyword(file, keyword);
        }
    }
    file.rewind();
    for (std::int64_t preceding_vertex_count = 0; file.advance_line();) {
        if (const std::string_view keyword = file.read_token(); keyword == "v") {
            ++preceding_vertex_count;
        } else if (keyword == "f") {
            Polygon(body.vertices, read_face(file, preceding_vertex_count, std::ssize(body.vertices)))
                .triangulate(body.triangles, file);
        }
    }
    if (body.triangles.empty()) {
        file.throw_file_error("has no faces");
    }
    return body;
}

} // namespace weft::formats
