"""Kernels for differential.py that call every hash grid, BVH and mesh query."""

import warp as wp


@wp.func
def combine_hash(state: float, index: int):
    """Combines `index` into the hash `state`. The result depends on the order of the indices."""
    return float((int(state) * 31 + index) % 100003)


@wp.kernel
def query_hash_grid(grid: wp.uint64, x: wp.array[wp.vec3], y: wp.array[wp.vec3], out: wp.array2d[float]):
    i = wp.tid()
    out[i, 0] = float(wp.hash_grid_point_id(grid, i))
    order_hash = float(0.0)
    for j in wp.hash_grid_query(grid, x[i], 0.4):
        order_hash = combine_hash(order_hash, j)
    out[i, 1] = order_hash
    query = wp.hash_grid_query(grid, y[i], 3.0)
    index = int(0)
    while wp.hash_grid_query_next(query, index):
        out[i, 2] = combine_hash(out[i, 2], index)


@wp.kernel
def query_bvh(bvh: wp.uint64, x: wp.array[wp.vec3], y: wp.array[wp.vec3], out: wp.array2d[float]):
    i = wp.tid()
    box = wp.bvh_query_aabb(bvh, x[i], x[i] + wp.vec3(0.5))
    index = int(0)
    while wp.bvh_query_next(box, index):
        out[i, 0] += float(index * index)
    query = wp.bvh_query_ray(bvh, y[i], x[i])
    while wp.bvh_query_next(query, index):
        out[i, 1] += float(index * index)
    query = wp.bvh_query_ray(bvh, y[i], x[i])
    while wp.bvh_query_next(query, index, 0.5):
        out[i, 2] += float(index * index)


@wp.kernel
def query_mesh_points(mesh: wp.uint64, x: wp.array[wp.vec3], y: wp.array[wp.vec3], out: wp.array2d[float]):
    i = wp.tid()
    closest = wp.mesh_query_point_no_sign(mesh, x[i], 0.5)
    if closest.result:
        out[i, 0] = wp.length(x[i] - wp.mesh_eval_position(mesh, closest.face, closest.u, closest.v))
    out[i, 1] = wp.mesh_query_point(mesh, x[i], 9.0).sign
    out[i, 2] = wp.mesh_query_point_sign_normal(mesh, x[i], 9.0).sign
    sign, face, u, v = float(0.0), int(0), float(0.0), float(0.0)
    if wp.mesh_query_point(mesh, x[i], 0.7, sign, face, u, v):
        out[i, 3] = sign * wp.length(x[i] - wp.mesh_eval_position(mesh, face, u, v))
    for face_index in wp.mesh_query_aabb(mesh, x[i], x[i] + wp.vec3(0.5)):
        out[i, 4] += float(face_index)
    query = wp.mesh_query_aabb(mesh, y[i], y[i] + wp.vec3(0.5))
    if wp.mesh_query_aabb_next(query, face):
        out[i, 5] = float(face)
        while wp.mesh_query_next(query, face):
            out[i, 5] += float(face)
    out[i, 6] = float(wp.mesh_get_index(mesh, i))
    out[i, 7] = wp.mesh_get_point(mesh, i)[0] + wp.mesh_get_velocity(mesh, i)[1]


@wp.kernel
def query_mesh_rays(mesh: wp.uint64, x: wp.array[wp.vec3], y: wp.array[wp.vec3], out: wp.array2d[float]):
    i = wp.tid()
    hit = wp.mesh_query_ray(mesh, x[i], y[i], 2.0)
    if hit.result:
        out[i, 0] = hit.t
        out[i, 1] = hit.sign
        out[i, 2] = float(hit.face)
        out[i, 3] = hit.u + 3.0 * hit.v
        out[i, 4] = wp.dot(hit.normal + wp.mesh_eval_face_normal(mesh, hit.face), x[i])
        out[i, 5] = wp.mesh_eval_velocity(mesh, hit.face, hit.u, hit.v)[2]
    out[i, 6] = float(wp.mesh_query_ray_anyhit(mesh, x[i], y[i], 2.0))
    out[i, 7] = float(wp.mesh_query_ray_count_intersections(mesh, x[i], y[i]))
