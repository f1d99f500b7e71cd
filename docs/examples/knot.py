"""Makes a trefoil knot of triangles, and casts rays at it: one for each pixel, and one for its shadow."""

import warp as wp

RINGS = 384
SIDES = 48


@wp.func
def trefoil(t: float):
    return wp.vec3(wp.sin(t) + 2.0 * wp.sin(2.0 * t), wp.cos(t) - 2.0 * wp.cos(2.0 * t), -wp.sin(3.0 * t))


@wp.func
def corner(ring: int, side: int):
    return (ring % RINGS) * SIDES + side % SIDES


@wp.kernel
def sweep(points: wp.array[wp.vec3], faces: wp.array[wp.vec3i]):
    ring, side = wp.tid()
    t = wp.tau * float(ring) / float(RINGS)
    along = wp.normalize(trefoil(t + 0.01) - trefoil(t - 0.01))
    out = wp.normalize(wp.cross(along, wp.vec3(0.0, 0.0, 1.0)))
    turn = wp.quat_from_axis_angle(along, wp.tau * float(side) / float(SIDES))
    i = corner(ring, side)
    points[i] = trefoil(t) + 0.5 * wp.quat_rotate(turn, out)
    faces[2 * i] = wp.vec3i(i, corner(ring, side + 1), corner(ring + 1, side + 1))
    faces[2 * i + 1] = wp.vec3i(i, corner(ring + 1, side + 1), corner(ring + 1, side))


@wp.kernel
def render(mesh: wp.uint64, picture: wp.array2d[wp.vec3]):
    row, column = wp.tid()
    height = float(picture.shape[0])
    across = (float(column) - 0.5 * float(picture.shape[1])) / height
    eye = wp.vec3(0.6, -0.6, 14.0)
    ray = wp.normalize(wp.vec3(across, 0.5 - float(row) / height, -1.8))
    sun = wp.normalize(wp.vec3(-0.5, 0.35, 1.0))

    hit = wp.mesh_query_ray(mesh, eye, ray, 100.0)
    normal = wp.where(hit.result, hit.normal, wp.vec3(0.0, 0.0, 1.0))
    surface = eye + wp.where(hit.result, hit.t, -15.6 / ray[2]) * ray
    light = wp.max(wp.dot(normal, sun), 0.0)
    if wp.mesh_query_ray_anyhit(mesh, surface + 0.01 * normal, sun, 100.0):
        light = 0.0
    picture[row, column] = wp.where(
        hit.result, wp.vec3(0.3, 0.6, 1.0) * (0.3 + 0.7 * light), wp.vec3(0.75 + 0.3 * light)
    )
