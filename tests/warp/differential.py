"""Runs the same kernels on Warp and on Weft, and compares the results: differential.py WEFT"""

import importlib
import itertools
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import builtin_cases
import numpy as np
import warp as wp

TEST_DIRECTORY = Path(__file__).resolve().parent
DEVICE = os.environ.get("WEFT_TEST_DEVICE", "cpu")
FINITE_EDGE_VALUES = [0.0, -0.0, 0.5, -0.5, 1.0, -1.0, 1.5, 2.5, -2.5, 3.0, 1e-4, 700.0, -77.7]
EDGE_VALUES = [*FINITE_EDGE_VALUES, np.inf, -np.inf, np.nan]
THREAD_COUNT = len(EDGE_VALUES) ** 2
TOLERANCES = {"float16": 2e-3, "float32": 5e-7, "float64": 2e-15}
# The C++ tests check the output of these built-ins.
PRINT_BUILTINS = {"print", "printf"}


def run_on_weft_and_warp(
    weft, directory, source, arrays, launches, extra_script_keys=None, make_structures=lambda arrays: {}
):
    """Runs `launches` on Weft and Warp, and maps each output's name to its (Weft, Warp) results.

    `arrays` maps names to (dtype, data). Each launch is (kernel, argument names), with its output last.
    """
    for name, (_, data) in arrays.items():
        np.save(directory / f"{name}.npy", data)
    script = {
        "job": "kernels",
        "source": f"{source}.py",
        "arrays": {name: {"dtype": dtype, "file": f"{name}.npy"} for name, (dtype, _) in arrays.items()},
        "steps": [
            {"launch": kernel, "dim": [THREAD_COUNT], "args": arguments} for kernel, arguments in launches
        ],
        "save": [arguments[-1] for _, arguments in launches],
    }
    for key, value in (extra_script_keys or {}).items():
        script[key] = value + script[key] if key in script else value
    (directory / "script.json").write_text(json.dumps(script))
    subprocess.run(
        [weft, "run", directory / "script.json", "--out", directory / "out", "--device", DEVICE], check=True
    )

    module = importlib.import_module(source)
    warp_arrays = {name: wp.array(data, dtype=getattr(wp, dtype)) for name, (dtype, data) in arrays.items()}
    structures = make_structures(warp_arrays)
    warp_arguments = warp_arrays | {name: structure.id for name, structure in structures.items()}
    for kernel, arguments in launches:
        wp.launch(getattr(module, kernel), THREAD_COUNT, [warp_arguments[name] for name in arguments])
    return {
        name: (np.load(directory / f"out/{name}.npy"), warp_arrays[name].numpy()) for name in script["save"]
    }


def find_differences(labels, actual, expected, relative_tolerance, absolute_tolerance):
    for case_index, label in enumerate(labels):
        a, b = (
            actual[:, case_index].reshape(THREAD_COUNT, -1),
            expected[:, case_index].reshape(THREAD_COUNT, -1),
        )
        if a.dtype.kind == "f":
            scale = np.nan_to_num(np.abs(b), posinf=0).max(axis=1, keepdims=True).astype("f8")
            with np.errstate(invalid="ignore"):
                matches = (
                    (np.abs(a.astype("f8") - b) <= relative_tolerance * scale + absolute_tolerance)
                    | (a == b)
                    | (np.isnan(a) & np.isnan(b))
                )
        else:
            matches = a == b
        if not matches.all():
            thread = np.flatnonzero(~matches.all(axis=1))[0]
            yield (
                f"{label}: {(~matches.all(axis=1)).sum()} threads differ; "
                f"thread {thread} has {a[thread]} on Weft, and {b[thread]} on Warp"
            )


def make_inputs(scalar, rng):
    if scalar in builtin_cases.FLOAT_SUFFIXES:
        edge_values = np.array(EDGE_VALUES, scalar)
    else:
        limits = np.iinfo(scalar)
        # Excludes the minimum value, for which Warp's signed arithmetic can overflow, which is undefined.
        extreme_values = np.array([limits.min + 1, limits.max, limits.max // 2], scalar)
        edge_values = np.concatenate(
            [extreme_values, np.array([0, 1, -1, 2, -2, 3, 7, -7, 8, 31, 100, -100, 127]).astype(scalar)]
        )
    random_values = (
        rng.uniform(-2, 2, (THREAD_COUNT, 16))
        if scalar in builtin_cases.FLOAT_SUFFIXES
        else np.zeros((THREAD_COUNT, 16))
    )
    return {
        f"edge_values_{scalar}_in": (scalar, np.array(list(itertools.product(edge_values, edge_values)))),
        f"random_values_{scalar}_in": (scalar, random_values.astype(scalar)),
    }


def compare_builtins(weft, directory, rng):
    groups = builtin_cases.make_all_groups()
    source = "import warp as wp\n\n" + "".join(builtin_cases.generate_source(group) for group in groups)
    (directory / "calls.py").write_text(source)
    used_identifiers = (
        set(
            re.findall(
                r"\w+",
                source
                + (TEST_DIRECTORY / "language.py").read_text()
                + (TEST_DIRECTORY / "queries.py").read_text(),
            )
        )
        | PRINT_BUILTINS
    )
    names = subprocess.run([weft, "builtins"], check=True, capture_output=True, text=True).stdout.split()
    yield from (f"no test case calls the built-in {name}" for name in names if name not in used_identifiers)

    arrays = {"ramp": ("float32", np.linspace(0, 1, 12, dtype="f4") ** 2)}
    launches = []
    for group in groups:
        arrays = make_inputs(group.scalar, rng) | arrays
        arrays[group.name] = (
            group.result_type,
            wp.zeros((THREAD_COUNT, len(group.calls)), dtype=getattr(wp, group.result_type)).numpy().copy(),
        )
        launches.append(
            (
                group.name,
                [f"edge_values_{group.scalar}_in", f"random_values_{group.scalar}_in", "ramp", group.name],
            )
        )
    results = run_on_weft_and_warp(weft, directory, "calls", arrays, launches)
    for group in groups:
        relative_tolerance = TOLERANCES.get(group.scalar, 0) * group.tolerance
        labels = [f"{group.name}: {call}" for call in group.calls]
        yield from find_differences(
            labels, *results[group.name], relative_tolerance, relative_tolerance if group.tolerance > 1 else 0
        )
    print(f"{sum(len(group.calls) for group in groups)} calls of {len(names)} built-ins")


def compare_language(weft, directory, rng):
    for name in ("language.py", "sibling.py"):
        shutil.copy(TEST_DIRECTORY / name, directory)
    kernels = re.findall(r"@wp.kernel\ndef (\w+)", (TEST_DIRECTORY / "language.py").read_text())
    arrays = {
        "x": ("float32", rng.uniform(-2, 2, THREAD_COUNT).astype("f4")),
        "n": ("int32", rng.integers(-6, 7, THREAD_COUNT, dtype="i4")),
    }
    arrays |= {kernel: ("float32", np.zeros((THREAD_COUNT, 16), "f4")) for kernel in kernels}
    for kernel, pair in run_on_weft_and_warp(
        weft, directory, "language", arrays, [(kernel, ["x", "n", kernel]) for kernel in kernels]
    ).items():
        yield from find_differences([f"{kernel}, column {k}" for k in range(16)], *pair, 1e-5, 1e-5)


def make_torus(major_count=17, minor_count=9):
    i, j = np.mgrid[:major_count, :minor_count]
    u, v = 2 * np.pi * i / major_count, 2 * np.pi * j / minor_count
    points = np.stack(
        [(1 + 0.5 * np.cos(v)) * np.cos(u), (1 + 0.5 * np.cos(v)) * np.sin(u), 0.5 * np.sin(v)], -1
    )
    a, b, c, d = (
        (i + di) % major_count * minor_count + (j + dj) % minor_count
        for di, dj in ((0, 0), (1, 0), (1, 1), (0, 1))
    )
    return points.reshape(-1, 3).astype("f4"), np.stack([a, b, c, a, c, d], -1).ravel().astype("i4")


def compare_queries(weft, directory, rng):
    shutil.copy(TEST_DIRECTORY / "queries.py", directory)
    points, indices = make_torus()
    x, y = rng.uniform(-1.5, 1.5, (2, THREAD_COUNT, 3)).astype("f4")
    arrays = {
        "x": x,
        "y": y,
        "uppers": y + np.abs(x) / 2,
        "points": points,
        "velocities": points[::-1].copy(),
    }
    arrays = {name: ("vec3f", data) for name, data in arrays.items()} | {"indices": ("int32", indices)}
    launches = [
        (kernel, [structure, "x", "y", kernel])
        for kernel, structure in {
            "query_hash_grid": "grid",
            "query_bvh": "bvh",
            "query_mesh_points": "mesh",
            "query_mesh_rays": "mesh",
        }.items()
    ]
    arrays |= {kernel: ("float32", np.zeros((THREAD_COUNT, 8), "f4")) for kernel, _ in launches}
    extra_script_keys = {
        "grids": {"grid": {"dims": [5, 8, 7]}},
        "bvhs": {"bvh": {"lowers": "y", "uppers": "uppers"}},
        "meshes": {"mesh": {"points": "points", "indices": "indices", "velocities": "velocities"}},
        "steps": [{"build": "grid", "points": "x", "radius": 0.3}],
    }

    def make_structures(warp_arrays):
        grid = wp.HashGrid(5, 8, 7)
        grid.build(warp_arrays["x"], 0.3)
        mesh = wp.Mesh(warp_arrays["points"], warp_arrays["indices"], warp_arrays["velocities"])
        return {"grid": grid, "bvh": wp.Bvh(warp_arrays["y"], warp_arrays["uppers"]), "mesh": mesh}

    for kernel, pair in run_on_weft_and_warp(
        weft, directory, "queries", arrays, launches, extra_script_keys, make_structures
    ).items():
        yield from find_differences([f"{kernel}, column {k}" for k in range(8)], *pair, 1e-6, 2e-5)


def main(weft):
    wp.config.log_level = wp.LOG_ERROR
    wp.config.enable_backward = False
    wp.config.kernel_cache_dir = str(Path(weft).parent / "warp-cache")
    wp.set_device("cpu")
    rng = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as directory:
        sys.path.insert(0, directory)
        comparisons = (compare_language, compare_builtins, compare_queries)
        failures = [failure for compare in comparisons for failure in compare(weft, Path(directory), rng)]
    print("\n".join(failures) or "Weft and Warp produce matching results.")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main(sys.argv[1])
