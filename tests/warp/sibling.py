import warp as wp

HALF = 1 / 2


@wp.func
def triple(x: float):
    return x * 6.0 * HALF
