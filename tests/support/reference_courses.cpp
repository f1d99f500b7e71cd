#include "tests/support/reference_courses.hpp"

#include "tests/support/harness.hpp"

#include <algorithm>
#include <numbers>
#include <utility>

namespace weft::test {
namespace {

constexpr double tau = 2 * std::numbers::pi;

double cross_product(Point a, Point b) {
    return (std::conj(a) * b).imag();
}

Point get_cyclic(const Points& polyline, std::size_t i, int offset) {
    return polyline[(i + polyline.size() + offset) % polyline.size()];
}

double compute_bend_radius(const Points& x, std::size_t i) {
    const Point a = get_cyclic(x, i, -1);
    const Point b = get_cyclic(x, i, 1);
    const double side_product = std::max(std::abs(x[i] - a) * std::abs(b - x[i]) * std::abs(b - a), 1e-12);
    return 1 / std::max(2 * std::abs(cross_product(x[i] - a, b - x[i])) / side_product, 1e-12);
}

int compute_band(const Points& polyline, double half_width) {
    return std::max(1, static_cast<int>(std::round(2 * half_width * static_cast<double>(polyline.size()) /
                                                   compute_perimeter(polyline))));
}

std::vector<std::size_t> find_far_beads(const Points& x, std::size_t i, int band, double max_distance) {
    std::vector<std::size_t> neighbors;
    for (std::size_t j = 0; j < x.size(); ++j) {
        const std::size_t index_distance = std::max(i, j) - std::min(i, j);
        if (std::cmp_greater(std::min(index_distance, x.size() - index_distance), band) &&
            std::abs(x[i] - x[j]) < max_distance) {
            neighbors.push_back(j);
        }
    }
    return neighbors;
}

using NeighborLists = std::vector<std::vector<std::size_t>>;

/// Fills `neighbors`, and returns the number of beads with more candidates than cache slots.
int find_neighbors(const Points& x, int band, double min_distance, const RelaxSettings& settings,
                   NeighborLists& neighbors) {
    const bool uses_cache = settings.caches_neighbors();
    int overflow_count = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
        neighbors[i] = find_far_beads(
            x, i, band, uses_cache ? min_distance * (1 + settings.sep_cache_skin) : min_distance);
        if (uses_cache && std::ssize(neighbors[i]) > settings.sep_cache_slots) {
            neighbors[i].resize(settings.sep_cache_slots);
            ++overflow_count;
        }
    }
    return overflow_count;
}

Points run_sweep(const Points& x, const NeighborLists& neighbors, double rest_length, double radius,
                 const RelaxSettings& gains) {
    Points next(x.size());
    for (std::size_t i = 0; i < x.size(); ++i) {
        Point separation;
        int contact_count = 0;
        for (const std::size_t j : neighbors[i]) {
            if (const double d = std::max(std::abs(x[i] - x[j]), 1e-9); d < 2 * radius) {
                separation += (x[i] - x[j]) * (2 * radius - d) / (2 * d);
                ++contact_count;
            }
        }
        const auto compute_stretch = [&](Point edge) {
            return edge * (1 - rest_length / std::max(std::abs(edge), 1e-9));
        };
        const Point spacing = 0.25 * (compute_stretch(get_cyclic(x, i, 1) - x[i]) -
                                      compute_stretch(x[i] - get_cyclic(x, i, -1)));
        const double bend_weight =
            std::min(1.0, gains.bend_relax * std::max(0.0, (radius - compute_bend_radius(x, i)) / radius));
        next[i] = x[i] + gains.sep_relax * separation / static_cast<double>(std::max(contact_count, 1)) +
                  gains.spc_relax * spacing +
                  bend_weight * (0.5 * (get_cyclic(x, i, -1) + get_cyclic(x, i, 1)) - x[i]);
    }
    return next;
}

Points run_laplacian_step(const Points& x, double factor) {
    Points next(x.size());
    for (std::size_t i = 0; i < x.size(); ++i) {
        next[i] = x[i] + factor * (0.5 * (get_cyclic(x, i, -1) + get_cyclic(x, i, 1)) - x[i]);
    }
    return next;
}

bool polylines_intersect(const Points& first, const Points& second) {
    const auto line_separates = [](Point a, Point b, Point p, Point q) {
        return cross_product(b - a, p - a) * cross_product(b - a, q - a) < 0;
    };
    for (std::size_t i = 0; i < first.size(); ++i) {
        for (std::size_t j = 0; j < second.size(); ++j) {
            if (line_separates(first[i], get_cyclic(first, i, 1), second[j], get_cyclic(second, j, 1)) &&
                line_separates(second[j], get_cyclic(second, j, 1), first[i], get_cyclic(first, i, 1))) {
                return true;
            }
        }
    }
    return false;
}

} // namespace

std::vector<Points> read_rows(const RowArray<vec2>& array) {
    const std::vector<vec2> points = array.read();
    std::vector<Points> rows;
    for (const int count : array.rows().counts().read()) {
        const auto first = points.begin() + std::ssize(rows) * array.rows().capacity();
        std::transform(first, first + count, std::back_inserter(rows.emplace_back()),
                       [](vec2 p) { return Point(p.x, p.y); });
    }
    return rows;
}

RowArray<vec2> make_row_array(const Device& device, const std::vector<Points>& polylines, int capacity) {
    std::vector<int> counts;
    std::vector<vec2> points;
    for (const Points& polyline : polylines) {
        counts.push_back(static_cast<int>(polyline.size()));
        std::ranges::transform(polyline, std::back_inserter(points), [](Point p) {
            return vec2{static_cast<float>(p.real()), static_cast<float>(p.imag())};
        });
        points.resize(counts.size() * capacity);
    }
    RowArray<vec2> array(Rows(device, counts, capacity), {NAN, NAN});
    array.write(points);
    return array;
}

std::vector<Points> make_lobed_polylines(int count, std::uint64_t seed) {
    Random random(seed);
    std::vector<Points> polylines(count);
    for (Points& polyline : polylines) {
        const int lobe_count = 3 + random.draw_int(3);
        const double amplitude = random.draw_real(0.25, 0.45);
        const double phase = random.draw_real(0, tau);
        for (int k = 0; k < 400; ++k) {
            const double angle = tau * k / 400;
            polyline.push_back(std::polar(
                0.6 * (1 + amplitude * std::sin((lobe_count * angle) + phase) + 0.1 * std::cos(2 * angle)),
                angle));
        }
        polyline = resample_polyline(polyline, static_cast<std::size_t>(compute_perimeter(polyline) / 0.06));
    }
    return polylines;
}

RelaxationResult run_reference_relaxation(Points x, const RelaxSettings& settings) {
    if (!settings.enable) {
        return {x};
    }
    const double rest_length = compute_perimeter(x) / static_cast<double>(x.size());
    const double radius = settings.half_width * (1 + settings.margin);
    const int band = settings.band.value_or(compute_band(x, settings.half_width));
    const double rho_squared = settings.cheby_rho * settings.cheby_rho;
    NeighborLists neighbors(x.size());
    Points previous;
    double omega = 1;
    int overflow_count = 0;
    for (int k = 0; k < settings.iters; ++k) {
        if (k % settings.sep_every == 0) {
            overflow_count = find_neighbors(x, band, 2 * radius, settings, neighbors);
        } else if (!settings.caches_neighbors()) {
            neighbors.assign(x.size(), {});
        }
        Points next = run_sweep(x, neighbors, rest_length, radius, settings);
        if (const int blend_index = k - settings.cheby_start;
            settings.accel == "chebyshev" && blend_index >= 0) {
            omega = blend_index == 0   ? 1
                    : blend_index == 1 ? 2 / (2 - rho_squared)
                                       : 4 / (4 - rho_squared * omega);
            previous = blend_index == 0 ? x : previous;
            for (std::size_t i = 0; i < x.size(); ++i) {
                next[i] =
                    omega * (settings.cheby_gamma * (next[i] - x[i]) + x[i] - previous[i]) + previous[i];
            }
        }
        previous = std::exchange(x, next);
    }
    for (int pass = 0; pass < settings.smooth_passes; ++pass) {
        x = run_laplacian_step(run_laplacian_step(x, 0.5), -0.53);
    }
    for (int sweep = 0; sweep < settings.smooth_spacing_iters; ++sweep) {
        x = run_sweep(x, NeighborLists(x.size()), rest_length, radius,
                      {.spc_relax = settings.spc_relax, .bend_relax = 0});
    }
    return {x, overflow_count};
}

Points run_reference_gate_solve(Points gates, const GateSettings& settings, int env) {
    const double min_distance = 2 * settings.gate_radius;
    const int count = static_cast<int>(gates.size());
    for (int iteration = 0; iteration < settings.gate_solve_iters; ++iteration) {
        for (int i = 0; i < count; ++i) {
            for (int j = i + 1; j < count; ++j) {
                const double distance = std::abs(gates[j] - gates[i]);
                const double angle = (12.9898 * (i + 1)) + (78.233 * (j + 1)) + (37.719 * (iteration + 1)) +
                                     (19.371 * (env + 1));
                const Point direction =
                    distance > 1e-8 ? (gates[j] - gates[i]) / distance : std::polar(1.0, angle);
                const Point correction =
                    distance + 1e-8 < min_distance ? 0.5 * (min_distance - distance) * direction : 0;
                gates[i] -= correction;
                gates[j] += correction;
            }
        }
    }
    return gates;
}

Points resample_polyline(const Points& polyline, std::size_t count) {
    const double step = compute_perimeter(polyline) / static_cast<double>(count);
    Points points;
    double arc_length = 0;
    for (std::size_t i = 0; i < polyline.size(); ++i) {
        const Point edge = get_cyclic(polyline, i, 1) - polyline[i];
        while (points.size() < count &&
               step * static_cast<double>(points.size()) < arc_length + std::abs(edge)) {
            points.push_back(polyline[i] + edge * (step * static_cast<double>(points.size()) - arc_length) /
                                               std::abs(edge));
        }
        arc_length += std::abs(edge);
    }
    return points;
}

double compute_perimeter(const Points& polyline) {
    double total = 0;
    for (std::size_t i = 0; i < polyline.size(); ++i) {
        total += std::abs(get_cyclic(polyline, i, 1) - polyline[i]);
    }
    return total;
}

double compute_signed_area(const Points& polyline) {
    double total = 0;
    for (std::size_t i = 0; i < polyline.size(); ++i) {
        total += cross_product(polyline[i], get_cyclic(polyline, i, 1)) / 2;
    }
    return total;
}

int compute_reference_faults(const Points& center, const TrackSettings& settings, double radius_tolerance) {
    const double half_width = settings.relax.half_width;
    const double min_radius = (1 - settings.relax_tol - radius_tolerance) * half_width;
    const int band = compute_band(center, half_width);
    int faults = 0;
    double turning = 0;
    Points left;
    Points right;
    for (std::size_t i = 0; i < center.size(); ++i) {
        turning += std::arg((get_cyclic(center, i, 1) - center[i]) / (center[i] - get_cyclic(center, i, -1)));
        faults |= compute_bend_radius(center, i) < min_radius ? track_fault::too_tight : 0;
        faults |= find_far_beads(center, i, band, 2 * min_radius).empty() ? 0 : track_fault::too_close;
        const Point offset = std::polar(
            half_width, std::arg(get_cyclic(center, i, 1) - get_cyclic(center, i, -1)) + (tau / 4));
        left.push_back(center[i] + offset);
        right.push_back(center[i] - offset);
    }
    faults |= std::abs(std::abs(turning) - tau) > settings.turning_tol ? track_fault::turning : 0;
    const bool has_crossing = polylines_intersect(left, left) || polylines_intersect(right, right) ||
                              polylines_intersect(left, right);
    return faults | (has_crossing ? track_fault::borders_cross : 0);
}

std::vector<double> compute_row_errors(const std::vector<Points>& a, const std::vector<Points>& b) {
    std::vector<double> errors(a.size());
    for (std::size_t row = 0; row < a.size(); ++row) {
        errors[row] = a[row].size() == b.at(row).size() ? 0 : HUGE_VAL;
        for (std::size_t i = 0; i < std::min(a[row].size(), b[row].size()); ++i) {
            const Point difference = a[row][i] - b[row][i];
            errors[row] =
                std::isfinite(std::abs(difference))
                    ? std::max({errors[row], std::abs(difference.real()), std::abs(difference.imag())})
                    : HUGE_VAL;
        }
    }
    std::ranges::sort(errors);
    return errors;
}

} // namespace weft::test
