// Optimizes the input beads of the relaxation by gradient descent, to reduce the bending energy of the
// relaxed track. Draws the track before and after the optimization in descent.svg.

#include <weft/kernels/primitives.hpp>
#include <weft/kernels/relax.hpp>

#include <cmath>
#include <fstream>
#include <iostream>
#include <numbers>

using namespace weft;

namespace {

constexpr int bead_count = 96;

void draw_track(std::ostream& svg, const RowArray<vec2>& track, int panel) {
    svg << "<polygon transform='translate(" << 4 * panel << ")' points='";
    for (const vec2 point : track.read()) {
        svg << point.x << ',' << point.y << ' ';
    }
    svg << "'/>\n";
}

} // namespace

int main() try {
    const Kernel initialize_beads{"initialize_beads", [](Row<vec2> x) {
        const Float angle = 2 * std::numbers::pi * Float(element()) / bead_count;
        x[element()] = (1.2 + 0.35 * sin(3 * angle) + 0.2 * cos(5 * angle + 1) + 0.1 * sin(8 * angle)) *
                       Vec2(cos(angle), sin(angle));
    }};
    // The cost is the squared curvature along the track, plus a spring that pulls each bead to its target
    // position.
    const Kernel compute_cost{
        "compute_cost", [](Row<const vec2> x, Row<const vec2> target, Row<float> bending, Row<float> cost) {
        const Int i = element();
        const Vec2 incoming_edge = x[i] - x.cyclic(i - 1);
        const Vec2 outgoing_edge = x.cyclic(i + 1) - x[i];
        bending[i] = 2 * length_sq(normalize(outgoing_edge) - normalize(incoming_edge)) /
                     (length(incoming_edge) + length(outgoing_edge));
        cost[i] = bending[i] + 10 * length_sq(x[i] - target[i]);
    }};
    const Kernel apply_gradient{"apply_gradient", [](Row<vec2> x, Row<const vec2> gradient) {
        x[element()] -= 4e-5 * gradient[element()];
    }};

    const Device device = Device::open();
    const Rows rows(device, 1, bead_count);
    const RowArray<vec2> input_beads(rows);
    const RowArray<vec2> track(rows);
    const RowArray<vec2> target(rows);
    const RowArray<float> bending(rows);
    const RowArray<float> cost(rows);
    const RelaxSettings settings{.iters = 10, .smooth_passes = 1, .smooth_spacing_iters = 2};
    launch(initialize_beads, each_element(rows), input_beads);
    xpbd_solve(input_beads, target, settings, RelaxScratch(rows, settings));

    const auto relax_and_compute_cost = [&] {
        xpbd_solve(input_beads, track, settings, RelaxScratch(rows, settings));
        launch(compute_cost, each_element(rows), track, target, bending, cost);
    };
    const Tape tape(device, relax_and_compute_cost, {input_beads}, {cost});
    const auto compute_bending_energy = [&] {
        const DeviceArray<float> total(device, 1);
        tape.forward();
        array_sum(bending.reshaped({bead_count}), total);
        return total.read()[0];
    };
    const float initial_energy = compute_bending_energy();
    const auto run_descent_step = [&] {
        tape.forward();
        tape.backward();
        launch(apply_gradient, each_element(rows), input_beads, tape.gradient(input_beads));
    };
    device.capture([&] { device.repeat(3000, run_descent_step); }).replay();
    const float final_energy = compute_bending_energy();

    std::ofstream svg("descent.svg");
    svg << "<svg xmlns='http://www.w3.org/2000/svg' width='640' viewBox='-2 -2 8 4' fill='none' "
           "stroke='#678' "
           "stroke-width='0.2' stroke-linejoin='round'>\n";
    draw_track(svg, target, 0);
    draw_track(svg, track, 1);
    svg << "</svg>\n" << std::flush;
    std::cout << "bending energy fell from " << initial_energy << " to " << final_energy << '\n';
    return svg.good() && final_energy < 0.7F * initial_energy ? 0 : 1;
} catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
}
