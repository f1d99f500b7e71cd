"""Constraints for the track solve. Each gives the push on bead i of n, which is added in every sweep."""

import warp as wp


@wp.func
def keep_out(x: wp.vec2, before: wp.vec2, after: wp.vec2, i: int, n: int, center: wp.vec2, radius: float):
    depth = wp.max(radius - wp.length(x - center), 0.0)
    return 0.5 * depth * wp.normalize(x - center)


@wp.func
def start_straight(x: wp.vec2, before: wp.vec2, after: wp.vec2, i: int, n: int, line: float, beads: int):
    distance = float(wp.min(i, n - i)) / float(beads)
    pinning = 1.0 - wp.smoothstep(1.0, 2.0, distance)
    smoothing = 1.0 - wp.smoothstep(2.0, 3.0, distance)
    return 0.05 * pinning * wp.vec2(line - x.x, 0.0) + 0.3 * smoothing * (0.5 * (before + after) - x)
