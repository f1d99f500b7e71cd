"""A column of grains collapses over a boulder. Each grain finds those that it touches in a hash grid."""

import warp as wp

RADIUS = 0.01
COLUMNS = 80
WIDTH = 6.0
STEP = 2.0e-4
STIFFNESS = 4.0e5
DAMPING = 300.0
FRICTION = 0.5


@wp.kernel
def stack(x: wp.array[wp.vec3]):
    i = wp.tid()
    state = wp.rand_init(1, i)
    across = float(i % COLUMNS) + 0.5 * float((i // COLUMNS) % 2) + 0.1 * wp.randf(state)
    x[i] = RADIUS * wp.vec3(1.0 + 2.2 * across, 1.0 + 2.0 * float(i // COLUMNS), 0.0)


@wp.func
def contact(normal: wp.vec3, depth: float, velocity: wp.vec3):
    """A damped spring along the normal, and Coulomb friction across it."""
    if depth <= 0.0:
        return wp.vec3()
    approach = wp.dot(velocity, normal)
    push = wp.max(STIFFNESS * depth - DAMPING * approach, 0.0)
    slip = velocity - approach * normal
    return push * normal - wp.min(FRICTION * push, 2.0 * DAMPING * wp.length(slip)) * wp.normalize(slip)


@wp.kernel
def collide(grid: wp.uint64, x: wp.array[wp.vec3], v: wp.array[wp.vec3], a: wp.array[wp.vec3]):
    i = wp.hash_grid_point_id(grid, wp.tid())
    p = x[i]
    total = wp.vec3(0.0, -9.8, 0.0)
    total += contact(wp.vec3(0.0, 1.0, 0.0), RADIUS - p[1], v[i])
    total += contact(wp.vec3(1.0, 0.0, 0.0), RADIUS - p[0], v[i])
    total += contact(wp.vec3(-1.0, 0.0, 0.0), RADIUS + p[0] - WIDTH, v[i])
    boulder = p - wp.vec3(2.8, 0.0, 0.0)
    total += contact(wp.normalize(boulder), RADIUS + 0.3 - wp.length(boulder), v[i])
    for j in wp.hash_grid_query(grid, p, 2.0 * RADIUS):
        apart = p - x[j]
        if j != i and wp.length_sq(apart) < 4.0 * RADIUS * RADIUS:
            total += contact(wp.normalize(apart), 2.0 * RADIUS - wp.length(apart), v[i] - v[j])
    a[i] = total


@wp.kernel
def move(x: wp.array[wp.vec3], v: wp.array[wp.vec3], a: wp.array[wp.vec3]):
    i = wp.tid()
    v[i] = v[i] + STEP * a[i]
    x[i] = x[i] + STEP * v[i]


@wp.kernel
def paint(grid: wp.uint64, x: wp.array[wp.vec3], picture: wp.array2d[wp.vec3]):
    """Grains keep the colour of the layer that they started in."""
    row, column = wp.tid()
    p = wp.vec3(float(column), float(picture.shape[0] - row), 0.0) * (4.5 / float(picture.shape[1]))
    colour = wp.where(wp.length(p - wp.vec3(2.8, 0.0, 0.0)) < 0.3, wp.vec3(0.45), wp.vec3(1.0))
    for j in wp.hash_grid_query(grid, p, 2.0 * RADIUS):
        if wp.length(p - x[j]) < 1.1 * RADIUS:
            colour = wp.where(
                j // (10 * COLUMNS) % 2 == 0, wp.vec3(0.85, 0.65, 0.35), wp.vec3(0.55, 0.3, 0.2)
            )
    picture[row, column] = colour
