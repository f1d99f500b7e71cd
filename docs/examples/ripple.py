"""A drop falls into a square pond."""

import warp as wp

SIZE = 256


@wp.kernel
def drop(height: wp.array2d[float], width: float):
    i, j = wp.tid()
    offset = wp.vec2(float(i - SIZE // 3), float(j - SIZE // 2))
    height[i, j] = wp.exp(-wp.length_sq(offset) / (width * width))


@wp.kernel
def accelerate(height: wp.array2d[float], speed: wp.array2d[float]):
    i, j = wp.tid()
    around = height[i - 1, j] + height[(i + 1) % SIZE, j] + height[i, j - 1] + height[i, (j + 1) % SIZE]
    speed[i, j] = speed[i, j] + 0.25 * around - height[i, j]


@wp.kernel
def move(height: wp.array2d[float], speed: wp.array2d[float]):
    i, j = wp.tid()
    height[i, j] = height[i, j] + speed[i, j]
