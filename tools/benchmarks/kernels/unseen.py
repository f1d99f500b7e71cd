"""Held-out kernels that show whether the speedups generalize. Do not tune the compiler on them."""

import warp as wp


@wp.kernel
def tumble(poses: wp.array[wp.transform], spins: wp.array[wp.vec3], torque: wp.array[wp.vec3], dt: float):
    i = wp.tid()
    q = wp.transform_get_rotation(poses[i])
    spin = spins[i] + wp.quat_rotate_inv(q, torque[i]) * dt
    q = wp.normalize(q + q * wp.quat(spin, 0.0) * (0.5 * dt))
    poses[i] = wp.transform(wp.transform_point(poses[i], spin * dt), q)
    spins[i] = spin


@wp.kernel
def corotate(strain: wp.array[wp.mat33], stress: wp.array[wp.mat33]):
    f = strain[wp.tid()]
    u, sigma, v = wp.svd3(f)
    stress[wp.tid()] = (f - u * wp.transpose(v)) * wp.transpose(f) + wp.diag(
        wp.vec3(sigma[0] * sigma[1] * sigma[2] - 1.0)
    )


@wp.func
def sample_bilinear(field: wp.array2d[float], position: wp.vec2):
    x = wp.clamp(position.x, 0.0, float(field.shape[0]) - 1.001)
    y = wp.clamp(position.y, 0.0, float(field.shape[1]) - 1.001)
    i = int(x)
    j = int(y)
    near = wp.lerp(field[i, j], field[i, j + 1], wp.frac(y))
    far = wp.lerp(field[i + 1, j], field[i + 1, j + 1], wp.frac(y))
    return wp.lerp(near, far, wp.frac(x))


@wp.kernel
def advect(field: wp.array2d[float], flow: wp.array2d[wp.vec2], out: wp.array2d[float]):
    i, j = wp.tid()
    out[i, j] = sample_bilinear(field, wp.vec2(float(i), float(j)) - flow[i, j])


@wp.kernel
def life(cells: wp.array3d[wp.uint8], out: wp.array3d[wp.uint8]):
    board, i, j = wp.tid()
    size = cells.shape[1]
    alive = int(0)
    for di in range(-1, 2):
        for dj in range(-1, 2):
            alive += int(cells[board, (i + di + size) % size, (j + dj + size) % size])
    out[board, i, j] = wp.uint8(alive == 3 or (alive == 4 and cells[board, i, j] != 0))


@wp.kernel
def lookup(keys: wp.array[float], queries: wp.array[float], indices: wp.array[int]):
    indices[wp.tid()] = wp.lower_bound(keys, queries[wp.tid()])
