"""Edge cases of the language. All kernels take the same arguments, and their results must match Warp's."""

import enum
import math
from typing import Any

import numpy as np
import sibling
import warp as wp
from sibling import HALF
from sibling import triple as aliased_triple

COUNT = 3
COUNT += 2
WIDTH, DEPTH = 2, 7 // 2
TENTH = wp.constant(0.1)
ANGLE = 2 * math.pi / COUNT + np.pi**2 + math.sqrt(2) - (-7 % 3) + (1 << 3) / 16
MASK = wp.constant(wp.uint64(0xFFFFFFFFFF))
UP = wp.constant(wp.normalize(wp.vec3(0.0, 3.0, 4.0)) * 2.0)
TABLE = wp.constant(wp.mat22(1.0, 2.0, 3.0, 4.0))
SIZES = {"small": 2, "large": [4, 8]}
LARGE = SIZES["large"][-1] if COUNT > 4 and not False else 0
VERBOSE = False

vec5 = wp.types.vector(length=COUNT, dtype=float)
mat23 = wp.types.matrix(shape=(WIDTH, DEPTH), dtype=wp.float32)
mat32 = wp.types.matrix((3, 2), float)
Floats = wp.array(dtype=float)
Ints = wp.array[int]
Out = wp.array2d[float]


class Mode(enum.IntEnum):
    SLOW = 1
    FAST = 4


@wp.struct
class Spring:
    flag: wp.uint8
    stiffness: wp.float64
    ends: wp.vec2i


@wp.struct
class Body:
    spring: Spring
    position: wp.vec3
    frame: wp.mat22


def run_on_host(*args, **kwargs):
    with open(f"{args!r:>{10}}") as file:
        return [line for line in file if (last_line := line)], last_line, kwargs


@wp.func
def evaluate_overload(x: float) -> float:
    return x + 1.0


@wp.func
def evaluate_overload(x: int) -> float:
    return float(x) + 100.0


@wp.func
def evaluate_overload(x: wp.vec2, scale: float = 2.0, shift: float = 0.25):
    return x[0] * scale + shift


@wp.func
def double_value(x: Any):
    return x + x


@wp.func
def split_sign(x: float) -> tuple[float, int]:
    if x < 0.0:
        return -x, -1
    return x, 1


@wp.func
def find_first_above(values: Floats, limit: float):
    for k in range(values.shape[0]):
        for _ in range(2):
            if values[k] > limit:
                return k
    return -1


@wp.func
def mutate_arguments(v: wp.vec3, body: Body, state: wp.uint32):
    v[0] = 99.0
    body.position = wp.vec3(7.0)
    return v[0] + body.position[1] + wp.randf(state)


@wp.func
def record_call(out: Out, t: int, value: float) -> bool:
    out[t, 15] = out[t, 15] * 10.0 + value
    return value > 1.5


@wp.func
def mul(a: Spring, b: float):
    return wp.float32(a.stiffness) * b


@wp.kernel
def check_constants(x: Floats, n: Ints, out: Out):
    t = wp.tid()
    out[t, 0] = float(COUNT + WIDTH * DEPTH + LARGE) + ANGLE
    out[t, 1] = float(wp.float64(TENTH) * wp.float64(1.0e9) - wp.float64(1.0e8))
    out[t, 2] = float(MASK >> wp.uint64(30)) + UP[2] + TABLE[1, 0]
    out[t, 3] = float(Mode.FAST) + sibling.HALF + HALF + aliased_triple(x[t]) + sibling.triple(1.0)
    out[t, 4] = wp.static(7 / 2) + float(7 / 2) + float(-7 // 2) + float(-7 % 2) + float(wp.static(-7 // 2))
    out[t, 5] = wp.pi + wp.TAU + math.e + float(0x1F + 0b11 + 0o7 + 1_000) + 0.5e1 + 1.0
    if wp.static(VERBOSE):
        out[t, 6] = undefined_name
    elif wp.static(COUNT == 5):
        out[t, 6] = 1.0
    for k in range(20):
        if wp.static(k % 8 == 1):
            out[t, 7] += wp.static(float(k * k))


@wp.kernel
def check_loops(x: Floats, n: Ints, out: Out):
    t = wp.tid()
    for i in range(4):
        out[t, 0] += float(i)
    out[t, 1] = float(i)
    for j in range(wp.abs(n[t]) + 1):
        out[t, 2] += float(j)
    out[t, 3] = float(j)
    for k in range(40, 3, -7):
        if k < n[t] + 20:
            break
        if k % 2 == 0:
            continue
        out[t, 4] += float(k)
    out[t, 5] = float(k)
    for a in range(2, 9, n[t]):
        out[t, 6] = out[t, 6] * 2.0 + float(a)
    for b in reversed(range(1, wp.abs(n[t]) + 2, 2)):
        out[t, 7] = out[t, 7] * 3.0 + float(b)
    for c in range(n[t]):
        c += 10
        out[t, 8] += float(c)
    remaining = wp.abs(n[t])
    while remaining > 0 and out[t, 9] < 9.0:
        out[t, 9] += float(remaining)
        remaining -= 1
    while True:
        remaining += 3
        if remaining > 7:
            break
    out[t, 10] = float(remaining)
    total = int(0)
    for p in range(3):
        for q in range(p + 1):
            total += p * q + 1
    out[t, 11] = float(total)


@wp.kernel
def check_scopes(x: Floats, n: Ints, out: Out):
    t = wp.tid()
    COUNT = n[t]
    evaluate_overload = x[t]
    out[t, 0] = float(COUNT) + evaluate_overload
    if x[t] > 0.5:
        branch = 1.0
    elif x[t] > -0.5:
        branch = 2.0
    else:
        branch = 3.0
    out[t, 1] = branch
    index = 1
    if n[t] > 0:
        index = 2
    out[t, 2] = wp.vec3(5.0, 6.0, 7.0)[index]
    a, b = x[t] + 1.0, float(2.0)
    a, b = b, a
    out[t, 3] = a - b
    if n[t] == 0:
        return
    out[t, 4] = 1.0


@wp.kernel
def check_conditions(x: Floats, n: Ints, out: Out):
    t = wp.tid()
    out[t, 0] = float(record_call(out, t, 1.0) and record_call(out, t, 2.0))
    out[t, 1] = float(x[t] > 0.0 or record_call(out, t, 3.0) or record_call(out, t, 4.0))
    out[t, 2] = x[t + 1] if t + 1 < x.shape[0] else -1.0
    out[t, 3] = float(-1.0 < x[t] <= 1.0) + 2.0 * float(not n[t]) + 4.0 * float(n[t] < x[t])
    out[t, 4] = float(t + 1 < len(x) and x[t + 1] > 0.0)
    out[t, 5] = float(wp.uint32(t) > n[t]) + 2.0 * float(wp.vec2i(n[t], 1) == wp.vec2i(2, 1))
    if n[t] & 1:
        out[t, 6] = 1.0
    if x:
        out[t, 7] = 1.0


@wp.kernel
def check_components(x: Floats, n: Ints, out: Out):
    t = wp.tid()
    k = wp.abs(n[t]) % 3
    v = wp.vec3(x[t], 2, 3)
    copy = v
    v[k] = 9.0
    v.y += 1.0
    v[-1] *= 2.0
    out[t, 0] = v.x + 10.0 * v[1] + 100.0 * v.z
    out[t, 1] = copy[k] + copy[-1 - k]
    m = mat23(1.0, 2.0, 3.0, 4.0, 5.0, 6.0)
    m[k % 2, k] = x[t]
    m[0] += v
    m[1][0] = 8.0
    out[t, 2] = wp.ddot(m, mat23(1.0, 2.0, 4.0, 8.0, 16.0, 32.0)) + m[k % 2][k]
    out[t, 3] = wp.trace(m * mat32(0.5)) + (m @ v)[1] + (wp.vec2(1.0, 2.0) * m)[2]
    w = vec5(1.0, 2.0, 3.0, 4.0, 5.0)
    w[1:3] = wp.vec2(x[t], 7.0)
    out[t, 4] = wp.dot(w[::2], v) + wp.dot(w[::-1], w) + float(len(w))
    m[:, 1] = wp.vec2(-1.0, -2.0)
    out[t, 5] = wp.determinant(m[:, 1:]) + wp.dot(m[1, :], v)
    pose = wp.transform(v, wp.quat_identity())
    pose.p = wp.vec3(1.0, 2.0, x[t])
    pose[6] = 0.5
    out[t, 6] = pose.p[2] + pose.q.w + pose[k]
    out[t, 7] = wp.vec4(*v, 1.0)[2] + type(v)(2.0)[0] + v.dtype(3)


@wp.kernel
def check_indices(x: Floats, n: Ints, out: Out):
    t = wp.tid()
    out[t, 0] = x[-1] + x[n[t]] + x[-1 - t]
    out[-1 - t, -15] = float(t)
    row = out[t]
    row[2] = float(row.shape[0])
    out[t][3] = x[wp.int64(t)] + x[wp.uint8(t)]
    strided = x[3:40:4]
    out[t, 4] = strided[t % strided.shape[0]] + strided[-1] + float(len(strided))
    column = out[:, 5]
    reversed_view = x[::-1]
    column[t] = reversed_view[t]
    out[t, 6] = float(find_first_above(x[t:], 1.0))
    local = wp.zeros(shape=(2, 3), dtype=float)
    local[t % 2, t % 3] = x[t]
    local[1, 2] += 1.0
    out[t, 7] = local[0, 0] + local[1, 2]
    pairs = wp.zeros(shape=2, dtype=wp.vec2)
    pairs[t % 2] = wp.vec2(x[t], 3.0)
    out[t, 8] = pairs[0][0] + wp.length(pairs[0])


@wp.kernel
def check_functions(x: Floats, n: Ints, out: Out):
    t = wp.tid()
    v = wp.vec2(x[t], 1.0)
    out[t, 0] = evaluate_overload(x[t]) + evaluate_overload(n[t])
    out[t, 1] = (
        evaluate_overload(v)
        + evaluate_overload(v, 3.0)
        + evaluate_overload(v, shift=1.0)
        + evaluate_overload(shift=2.0, x=v, scale=5.0)
    )
    out[t, 2] = double_value(x[t]) + float(double_value(n[t])) + double_value(v)[1]
    magnitude, sign = split_sign(x[t])
    out[t, 3] = magnitude + 10.0 * float(sign)
    out[t, 4] = float(find_first_above(x, x[t]))
    p = wp.vec3(1.0)
    body = Body()
    state = wp.rand_init(t)
    out[t, 5] = mutate_arguments(p, body, state)
    out[t, 6] = p[0] + body.position[1] + wp.randf(state)
    out[t, 7] = float(min(n[t], 2) + max(n[t], 1) + abs(n[t])) + pow(2.0, x[t]) + round(x[t]) + x[t] ** 2.0


@wp.kernel
def check_structs(x: Floats, n: Ints, out: Out):
    t = wp.tid()
    body = Body()
    body.spring.flag = wp.uint8(t * 9)
    body.spring.stiffness = wp.float64(x[t])
    body.spring.ends[1] = n[t]
    body.frame[0, 1] = 4.0
    other = body
    other.position.z = 5.0
    out[t, 0] = float(other.spring.flag) + float(other.spring.ends.y) + other.frame[0, 1]
    out[t, 1] = body.position[2] + other.position[2]
    out[t, 2] = Spring(wp.uint8(1), wp.float64(2.5), wp.vec2i(3, 4)) * x[t]
    selected = wp.where(n[t] > 0, body, other)
    out[t, 3] = selected.position[2]


if __name__ == "__main__":
    COUNT = 1000
    run_on_host()
