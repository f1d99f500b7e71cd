"""Kernel patterns that the peers' cases do not cover."""

import warp as wp


@wp.kernel
def histogram(values: wp.array[float], bins: wp.array[int]):
    wp.atomic_add(bins, wp.min(int(values[wp.tid()] * float(bins.shape[0])), bins.shape[0] - 1), 1)


@wp.kernel
def total(x: wp.array[wp.vec3], energy: wp.array[wp.float64]):
    wp.atomic_add(energy, 0, wp.float64(wp.length_sq(x[wp.tid()])))


@wp.kernel
def spmv(
    starts: wp.array[int],
    columns: wp.array[int],
    values: wp.array[float],
    x: wp.array[float],
    y: wp.array[float],
):
    row = wp.tid()
    sum = float(0.0)
    for k in range(starts[row], starts[row + 1]):
        sum += values[k] * x[columns[k]]
    y[row] = sum


@wp.kernel
def mandelbrot(iterations: wp.array2d[int]):
    i, j = wp.tid()
    c = wp.vec2(
        3.0 * float(j) / float(iterations.shape[1]) - 2.0, 2.4 * float(i) / float(iterations.shape[0]) - 1.2
    )
    z = wp.vec2()
    count = int(0)
    while count < 100 and wp.length_sq(z) < 4.0:
        z = wp.vec2(z.x * z.x - z.y * z.y, 2.0 * z.x * z.y) + c
        count += 1
    iterations[i, j] = count


@wp.kernel
def matmul(a: wp.array2d[float], b: wp.array2d[float], c: wp.array2d[float]):
    i, j = wp.tid()
    sum = float(0.0)
    for k in range(a.shape[1]):
        sum += a[i, k] * b[k, j]
    c[i, j] = sum
