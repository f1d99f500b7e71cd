"""Test calls for every built-in, and the generator of their kernels. differential.py creates the inputs."""

import re
from dataclasses import dataclass

FLOAT_SUFFIXES = {"float16": "h", "float32": "f", "float64": "d"}
INTEGER_SUFFIXES = {
    "int8": "b",
    "uint8": "ub",
    "int16": "s",
    "uint16": "us",
    "int32": "i",
    "uint32": "ui",
    "int64": "l",
    "uint64": "ul",
}


@dataclass
class CallGroup:
    """Calls on inputs of one scalar type. Each call is a list of statements that ends in an expression."""

    name: str
    scalar: str
    result_type: str
    calls: list[str]
    tolerance: float = 1  # Multiplier of the scalar type's base tolerance.


def format_each(pattern, names):
    return [pattern.format(name) for name in names.split()]


def make_float_groups(scalar, suffix):
    def make_group(name, result_type, calls, tolerance=1):
        return CallGroup(f"{name}_{scalar}", scalar, result_type, calls, tolerance)

    edge_case_calls = format_each(
        "wp.{}(a)",
        "abs sign step nonzero round rint trunc floor ceil frac sqrt cbrt "
        "exp log log2 log10 atan tanh sinh cosh",
    )
    edge_case_calls += format_each("wp.{}(a)", "sin cos tan degrees radians erf erfc pos neg") + format_each(
        "wp.{}(a, b)", "min max atan2 add sub mul div mod floordiv copysign"
    )
    edge_case_calls += [
        "wp.asin(x)",
        "wp.acos(x)",
        "wp.pow(a, b)",
        "wp.clamp(a, -T(1.0), T(2.0))",
        "wp.where(i, a, b)",
        "wp.div_approx(a, b)",
    ]
    edge_case_calls += ["wp.erfinv(T(1.0))", "wp.erfcinv(T(0.0))", "wp.erfinv(T(2.0))"]
    edge_case_calls += format_each("T(wp.{}(a))", "isnan isinf isfinite float16 float32 float64") + [
        "T(wp.int32(x * T(9.0)))",
        "T(i)",
    ]
    edge_case_calls += format_each(
        "T(wp.{}(V3(x, a, b)))", "isnan isinf isfinite argmin argmax min max"
    ) + format_each("T(a {} b)", "< <= == != > >=")
    groups = [make_group("edge_cases", scalar, edge_case_calls)]
    if scalar == "float16":
        return [
            *groups,
            make_group(
                "vectors", "vec3h", ["u + v", "u * x", "wp.cw_mul(u, v)", "m * u", "wp.cross(u, v)"], 8
            ),
        ]

    scalars = [
        "wp.erfinv(x * T(0.49))",
        "wp.erfcinv(x * T(0.49) + T(1.0))",
        "wp.lerp(x, y, z)",
        "wp.smoothstep(-T(1.0), T(1.5), x)",
        "wp.dot(u, v)",
        "wp.dot(q, r)",
        "wp.ddot(m, n)",
        "wp.length(q)",
        "wp.trace(m4)",
    ]
    scalars += [
        "wp.length(u)",
        "wp.length_sq(u)",
        "wp.spatial_dot(g, h)",
        "first, second = wp.quat_to_axis_angle(q); second",
        *format_each("wp.determinant({})", "m2 m m4"),
    ]
    scalars += ["axis = V3(); angle = T(0.0); wp.quat_to_axis_angle(r, axis, angle); angle + axis[1]"]
    vectors = format_each("wp.{}(u, v)", "cross cw_mul cw_div min max mod") + format_each(
        "wp.{}(u)", "normalize abs sign neg"
    )
    vectors += [
        "wp.normalize(V3())",
        "x / u",
        "u / x",
        "wp.lerp(u, v, x)",
        "m * u",
        "u * m",
        "wp.get_diag(m)",
        "wp.vector(x, y, z)",
        "wp.vector(x, length=3)",
    ]
    vectors += format_each("wp.{}(q, u)", "quat_rotate quat_rotate_inv") + [
        "first, second = wp.quat_to_axis_angle(q); first",
        "wp.transform_get_translation(t)",
    ]
    vectors += (
        format_each("wp.transform_{}(t, u)", "point vector")
        + format_each("wp.transform_{}(m4, u)", "point vector")
        + format_each("wp.spatial_{}(g)", "top bottom")
    )
    vectors += [
        "first, second, third = wp.transform_decompose(m4); first",
        "first, second, third = wp.transform_decompose(m4); third",
        "V3(wp.vec3i(i, 2, 3))",
    ]
    matrices = [
        "m * n",
        "m - n * x",
        "wp.cw_mul(m, n)",
        "wp.cw_div(m, n)",
        "wp.transpose(m)",
        "wp.outer(u, v)",
        "wp.skew(u)",
        "wp.diag(u)",
        "wp.quat_to_matrix(q)",
    ]
    matrices += [
        "wp.identity(3, dtype=T)",
        "wp.matrix(x, shape=(3, 3))",
        "wp.inverse(wp.matrix_from_rows(u, v, V3()))",
        "wp.inverse(M3(x))",
    ]
    matrices += format_each("wp.matrix_from_{}(u, v, u + v)", "rows cols") + format_each(
        "wp.{}(m + wp.diag(V3(T(6.0))))", "inverse inverse_approx"
    )
    quaternions = [
        "q * r",
        "q * x + r",
        "wp.normalize(q * x)",
        "wp.normalize(q * T(0.0))",
        "wp.quat_inverse(q)",
        "wp.quat_identity(dtype=T)",
        "wp.quaternion(u, x)",
    ]
    quaternions += [
        "wp.quat_from_axis_angle(u, x)",
        "wp.quat_rpy(x, y, z)",
        "wp.quat_slerp(q, r, x)",
        "wp.quat_slerp(q, q, x)",
        "wp.transform_get_rotation(t)",
    ]
    quaternions += [
        "wp.quat_from_matrix(wp.quat_to_matrix(q))",
        "first, second, third = wp.transform_decompose("
        "wp.transform_compose(u, q, wp.abs(v) + V3(T(1.0)))); second",
    ]
    poses = [
        "t * wp.transform_inverse(wp.transformation(v, r))",
        "wp.transform_multiply(t, t)",
        "wp.transform_identity(dtype=T)",
        "t + t * x",
    ]
    poses += [
        "wp.transform_from_matrix(wp.transform_to_matrix(t))",
        "pose = t; wp.transform_set_translation(pose, v); wp.transform_set_rotation(pose, r); pose",
    ]
    decompositions = [
        "U, S, V = wp.svd3(m); U * wp.diag(S) * wp.transpose(V)",
        "U = M3(); S = V3(); V = M3(); wp.svd3(m, U, S, V); wp.diag(S)",
    ]
    decompositions += [
        "first, second = wp.qr3(m); first",
        "Q = M3(); R = M3(); wp.qr3(m, Q, R); R",
        "first, second = wp.eig3(m + wp.transpose(m)); wp.diag(second)",
    ]
    decompositions += [
        "Q = M3(); D = V3(); wp.eig3(m * wp.transpose(m), Q, D); Q * wp.diag(D) * wp.transpose(Q)",
        "first, second, third = wp.svd3(M3()); wp.diag(second)",
    ]
    return [
        *groups,
        make_group("scalars", scalar, scalars, 8),
        make_group("vectors", f"vec3{suffix}", vectors, 8),
        make_group("matrices", f"mat33{suffix}", matrices, 8),
        make_group(
            "matrices_2x2",
            f"mat22{suffix}",
            [
                "wp.inverse(m2 + wp.diag(wp.vector(T(5.0), T(5.0))))",
                "first, second, third = wp.svd2(m2); first",
                "first, second, third = wp.svd2(m2); wp.diag(second)",
                "first, second, third = wp.svd2(m2); third",
            ],
            500,
        ),
        make_group(
            "matrices_4x4",
            f"mat44{suffix}",
            [
                "wp.inverse(m4 + wp.identity(4, dtype=T) * T(8.0))",
                "wp.transform_to_matrix(t)",
                "wp.transform_compose(u, q, v)",
            ],
            8,
        ),
        make_group("quaternions", f"quat{suffix}", quaternions, 16),
        make_group("poses", f"transform{suffix}", poses, 16),
        make_group(
            "twists",
            f"spatial_vector{suffix}",
            [
                "wp.spatial_cross(g, h)",
                "wp.spatial_cross_dual(g, h)",
                "wp.spatial_adjoint(m, n) * g",
                f"wp.spatial_vector{suffix}(*u, *v)",
            ],
            16,
        ),
        # The tolerance is limited by the accuracy of Warp's matrix decompositions.
        make_group("decompositions", f"mat33{suffix}", decompositions, 2e4 if scalar == "float32" else 1e8),
    ]


def make_integer_group(scalar):
    calls = format_each("wp.{}(a, b)", "add sub mul min max bit_and bit_or bit_xor") + format_each(
        "wp.{}(a)", "invert neg abs sign nonzero step"
    )
    calls += format_each("wp.{}(a, (b & T(7)) + T(1))", "div floordiv mod") + format_each(
        "wp.{}(a, b & T(7))", "lshift rshift"
    )
    calls += format_each("T(wp.{}(a))", " ".join(INTEGER_SUFFIXES) + " bool unot") + [
        "wp.clamp(a, T(3), T(90))",
        "T(a < b)",
        "wp.dot(V3(a, b, T(3)), V3(b))",
        "T(wp.float32(a & T(63)) * 1.5)",
    ]
    return CallGroup(f"integers_{scalar}", scalar, scalar, calls)


def add_random_state(calls):
    """Seeds each call and multiplies its result by the next random number, to check the final RNG state."""
    return [f"state = wp.rand_init(7, tid); sample = {call}; sample * wp.randf(state)" for call in calls]


def make_float32_groups():
    random_calls = [
        "wp.randf(state)",
        "wp.randf(state, x, y)",
        "wp.randn(state)",
        "float(wp.randi(state) >> 12)",
        "float(wp.randi(state, -5, 20))",
        "float(wp.randu(state) >> wp.uint32(12))",
    ]
    random_calls += [
        "float(wp.randu(state, wp.uint32(3), wp.uint32(50)))",
        "float(wp.sample_cdf(state, ramp))",
        *format_each("float(wp.poisson(state, {}))", "0.0 0.7 9.0 10.0 45.0"),
    ]
    random_calls += [
        f"wp.{name}(state, {point}{periods})"
        for name in ("noise", "pnoise")
        for count, point in enumerate(["x * 5.0", "wp.vec2(x, y) * 5.0", "u * 5.0", "wp.vec4(*u, x)"], 1)
        for periods in [", 3" * count * (name == "pnoise")]
    ]
    samples_2d = format_each("wp.sample_{}(state)", "triangle unit_ring unit_disk unit_square") + [
        "wp.curlnoise(state, wp.vec2(x, y), wp.uint32(3))"
    ]
    samples_3d = format_each(
        "wp.sample_unit_{}(state)", "cube sphere sphere_surface hemisphere hemisphere_surface"
    ) + [
        "wp.curlnoise(state, u)",
        "wp.curlnoise(state, wp.vec4(*u, x), wp.uint32(2), 1.5, gain=0.3)",
    ]
    scalars = format_each("wp.{}(u)", "norm_l1 norm_l2 norm_huber norm_pseudo_huber") + [
        "wp.norm_huber(u, 2.5)",
        *format_each("wp.quat_twist_{}(wp.normalize(u), q)", "angle angle_signed"),
    ]
    scalars += [
        "float(wp.lower_bound(ramp, x))",
        "float(wp.lower_bound(ramp, 2, 9, x))",
        "float(wp.cast(x, wp.int32) >> 12)",
        "float(len(ramp))",
        "wp.static(3 / 2)",
    ]
    scalars += [
        "local = wp.zeros(3, dtype=float); local[1] = x; local[0] + local[1]",
        "float(wp.rand_init(tid) >> wp.uint32(12))",
    ]
    vectors = [
        "wp.smooth_normalize(u, delta=0.5)",
        "wp.quat_to_rpy(q)",
        "wp.velocity_at_point(g, u)",
        "wp.spatial_top(wp.spatial_vector(u, v))",
    ]
    quaternions = [
        "wp.quat_twist(wp.normalize(u), q)",
        "wp.quat_between_vectors(u, v)",
        "wp.quat_from_euler(u, 2, 0, 1)",
        "wp.quat_from_euler(u, tid % 3, 1, 2)",
    ]
    return [
        CallGroup("random_calls", "float32", "float32", add_random_state(random_calls), 16),
        CallGroup("samples_2d", "float32", "vec2f", add_random_state(samples_2d), 32),
        CallGroup("samples_3d", "float32", "vec3f", add_random_state(samples_3d), 32),
        CallGroup("helper_scalars", "float32", "float32", scalars, 8),
        CallGroup("helper_vectors", "float32", "vec3f", vectors, 32),
        CallGroup("helper_quaternions", "float32", "quatf", quaternions, 32),
        CallGroup(
            "helper_twists",
            "float32",
            "spatial_vectorf",
            format_each("wp.transform_{}(t, g)", "twist wrench"),
            16,
        ),
    ]


def make_atomic_group(scalar):
    """Each atomic updates an element private to its thread. The result combines old and new values."""
    names = (
        "add sub min max"
        + (" exch" if scalar != "float16" else "")
        + (" and or xor" if scalar in INTEGER_SUFFIXES else "")
    )
    calls = format_each("wp.atomic_{}(out, tid, CASE, T(tid % 7))", "add" if scalar == "float16" else names)
    calls += ["wp.atomic_cas(out, tid, CASE, T(tid % 2 + 4), T(9))"] * (scalar != "float16")
    return CallGroup(
        f"atomics_{scalar}",
        scalar,
        scalar,
        [f"out[tid, CASE] = T(5); old = {call}; old * T(3) + out[tid, CASE]" for call in calls],
    )


def make_all_groups():
    groups = [
        group for scalar, suffix in FLOAT_SUFFIXES.items() for group in make_float_groups(scalar, suffix)
    ]
    groups += [make_integer_group(scalar) for scalar in INTEGER_SUFFIXES]
    return (
        groups
        + make_float32_groups()
        + [make_atomic_group(scalar) for scalar in [*FLOAT_SUFFIXES, "int32", "uint32", "int64", "uint64"]]
    )


def generate_source(group):
    """Returns Warp source for `group`. Each call is a separate function, so that locals do not collide."""
    suffix = (FLOAT_SUFFIXES | INTEGER_SUFFIXES)[group.scalar]
    scalar = f"wp.{group.scalar}"
    inputs = {"a": "edge_pair[0]", "b": "edge_pair[1]", "i": "tid % 5 - 2"}
    if group.scalar in FLOAT_SUFFIXES:

        def format_constructor(kind, first, count):
            return f"wp.{kind}{suffix}({', '.join(f'random_row[{first + k}]' for k in range(count))})"

        inputs |= {
            "x": "random_row[0]",
            "y": "random_row[1]",
            "z": "random_row[2]",
            "u": format_constructor("vec3", 3, 3),
            "v": format_constructor("vec3", 6, 3),
            "m2": format_constructor("mat22", 0, 4),
        }
        inputs |= {
            "m": format_constructor("mat33", 0, 9),
            "n": format_constructor("mat33", 7, 9),
            "m4": format_constructor("mat44", 0, 16),
            "g": format_constructor("spatial_vector", 0, 6),
            "h": format_constructor("spatial_vector", 9, 6),
        }
        inputs |= {
            "q": f"wp.normalize({format_constructor('quat', 9, 4)})",
            "r": f"wp.normalize({format_constructor('quat', 12, 4)})",
            "t": "wp.transformation(u, q)",
        }
    arrays = f"edge_values: wp.array2d[{scalar}], random_values: wp.array2d[{scalar}], "
    arrays += f"ramp: wp.array[float], out: wp.array2d[wp.{group.result_type}]"
    lines = []
    for case_index, call in enumerate(group.calls):
        call = (
            re.sub(r"\bT\b", scalar, call)
            .replace("V3", f"wp.vec3{suffix}")
            .replace("M3", f"wp.mat33{suffix}")
            .replace("CASE", str(case_index))
        )
        *statements, value = call.split("; ")
        identifiers = set(re.findall(r"(?<![.\w])\w+", call))
        identifiers |= {"u", "q"} if "t" in identifiers else set()
        body = [
            "edge_pair = edge_values[tid]",
            "random_row = random_values[tid]",
            *(f"{name} = {text}" for name, text in inputs.items() if name in identifiers),
            *statements,
            f"out[tid, {case_index}] = {value}",
        ]
        lines += [
            "@wp.func",
            f"def {group.name}_{case_index}(tid: int, {arrays}):",
            *(f"    {line}" for line in body),
            "",
        ]
    lines += ["@wp.kernel", f"def {group.name}({arrays}):"]
    lines += [
        f"    {group.name}_{case_index}(wp.tid(), edge_values, random_values, ramp, out)"
        for case_index in range(len(group.calls))
    ]
    return "\n".join(lines) + "\n\n"
