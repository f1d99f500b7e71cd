#pragma once

#include <weft/kernels/gates.hpp>
#include <weft/kernels/tracks.hpp>

#include <complex>

/// Float64 reference implementations of the track and gate algorithms. They share no code with the kernels.
namespace weft::test {

using Point = std::complex<double>;
using Points = std::vector<Point>;

/// Returns the points of each row, without padding.
std::vector<Points> read_rows(const RowArray<vec2>& array);

RowArray<vec2> make_row_array(const Device& device, const std::vector<Points>& polylines, int capacity);

/// Returns closed curves with 3 to 5 lobes, which violate both the bend radius and the separation for a
/// half-width of 0.1.
std::vector<Points> make_lobed_polylines(int count, std::uint64_t seed);

struct RelaxationResult {
    Points beads;
    int overflow_count = 0;
};

RelaxationResult run_reference_relaxation(Points x, const RelaxSettings& settings);
Points run_reference_gate_solve(Points gates, const GateSettings& settings, int env);

Points resample_polyline(const Points& polyline, std::size_t count);
double compute_perimeter(const Points& polyline);
double compute_signed_area(const Points& polyline);

/// Returns the `track_fault` bits of the track with centerline `center`. `radius_tolerance` is added to
/// `settings.relax_tol`.
int compute_reference_faults(const Points& center, const TrackSettings& settings,
                             double radius_tolerance = 0);

/// Returns the maximum coordinate error of each row, sorted in ascending order.
std::vector<double> compute_row_errors(const std::vector<Points>& a, const std::vector<Points>& b);

} // namespace weft::test
