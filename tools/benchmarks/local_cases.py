"""Writes scripts and inputs for the kernels in kernels/, in the same layout as the peers' cases."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

KERNELS = Path(__file__).resolve().parent / "kernels"

# The case name, the stem of its source file, its arrays, its steps, and the name of the array to compare.
Case = tuple[str, str, dict[str, tuple[str, Any]], list[dict[str, Any]], str]


def make_launch_step(kernel: str, dim: list[int], *args: Any) -> dict[str, Any]:
    return {"launch": kernel, "dim": dim, "args": list(args)}


def make_repeat_steps(repeat_count: int, *steps: dict[str, Any]) -> list[dict[str, Any]]:
    return [{"repeat": repeat_count, "steps": list(steps)}]


def generate_cases(random: np.random.Generator, scale: int) -> Iterator[Case]:
    def randomize_size(size: float) -> int:
        return int(size * random.uniform(0.9, 1.1))

    def make_random_floats(*shape: int) -> Any:
        return random.random(shape, dtype=np.float32)

    n = randomize_size(40_000 * scale)
    yield (
        "histogram",
        "extra",
        {"x": ("float32", make_random_floats(n) ** 2), "bins": ("int32", [256])},
        [make_launch_step("histogram", [n], "x", "bins")],
        "bins",
    )
    yield (
        "total",
        "extra",
        {"x": ("vec3f", make_random_floats(n, 3)), "sum": ("float64", [1])},
        [make_launch_step("total", [n], "x", "sum")],
        "sum",
    )
    n = randomize_size(2000 * scale)
    starts = np.concatenate([[0], np.cumsum(random.integers(4, 24, n))]).astype("i4")
    columns = (
        (np.repeat(np.arange(n), np.diff(starts)) + random.integers(-300, 300, starts[-1]))
        .clip(0, n - 1)
        .astype("i4")
    )
    matrix = {
        "starts": ("int32", starts),
        "columns": ("int32", columns),
        "values": ("float32", make_random_floats(starts[-1])),
    }
    yield (
        "spmv",
        "extra",
        matrix | {"x": ("float32", make_random_floats(n)), "y": ("float32", [n])},
        make_repeat_steps(8, make_launch_step("spmv", [n], *matrix, "x", "y")),
        "y",
    )
    n = randomize_size(100 * scale**0.5)
    yield (
        "mandelbrot",
        "extra",
        {"iterations": ("int32", [n, n])},
        [make_launch_step("mandelbrot", [n, n], "iterations")],
        "iterations",
    )
    n = randomize_size(100 * scale ** (1 / 3))
    yield (
        "matmul",
        "extra",
        {
            "a": ("float32", make_random_floats(n, n)),
            "b": ("float32", make_random_floats(n, n)),
            "c": ("float32", [n, n]),
        },
        [make_launch_step("matmul", [n, n], *"abc")],
        "c",
    )

    n = randomize_size(2000 * scale)
    bodies = {
        "poses": ("transformf", make_random_floats(n, 7)),
        "spins": ("vec3f", [n]),
        "torque": ("vec3f", make_random_floats(n, 3)),
    }
    yield (
        "tumble",
        "unseen",
        bodies,
        make_repeat_steps(16, make_launch_step("tumble", [n], *bodies, 0.01)),
        "poses",
    )
    strain = make_random_floats(n, 3, 3) * 0.5 + np.eye(3, dtype="f4")
    yield (
        "corotate",
        "unseen",
        {"f": ("mat33f", strain), "p": ("mat33f", [n])},
        [make_launch_step("corotate", [n], "f", "p")],
        "p",
    )
    n = randomize_size(100 * scale**0.5)
    fields = {
        "a": ("float32", make_random_floats(n, n)),
        "flow": ("vec2f", make_random_floats(n, n, 2) * 6 - 3),
        "b": ("float32", [n, n]),
    }
    yield (
        "advect",
        "unseen",
        fields,
        make_repeat_steps(
            4,
            make_launch_step("advect", [n, n], "a", "flow", "b"),
            make_launch_step("advect", [n, n], "b", "flow", "a"),
        ),
        "a",
    )
    board = [scale, *[randomize_size(90)] * 2]
    boards = {"a": ("uint8", (make_random_floats(*board) < 0.4).astype("u1")), "b": ("uint8", board)}
    yield (
        "life",
        "unseen",
        boards,
        make_repeat_steps(
            4, make_launch_step("life", board, "a", "b"), make_launch_step("life", board, "b", "a")
        ),
        "a",
    )
    n = randomize_size(8000 * scale)
    keys = {
        "keys": ("float32", np.sort(make_random_floats(n // 4))),
        "queries": ("float32", make_random_floats(n)),
        "indices": ("int32", [n]),
    }
    yield "lookup", "unseen", keys, [make_launch_step("lookup", [n], *keys)], "indices"


def write_cases(root: Path, seed: int) -> None:
    random = np.random.default_rng(seed)
    for size, scale in (("small", 1), ("large", 64)):
        for name, source, arrays, steps, saved in generate_cases(random, scale):
            directory = root / source / f"{name}-{size}"
            directory.mkdir(parents=True)
            shutil.copy(KERNELS / f"{source}.py", directory)
            entries = {}
            for array, (dtype, data) in arrays.items():
                if isinstance(data, np.ndarray):
                    np.save(directory / f"{array}.npy", data)
                entries[array] = {"dtype": dtype} | (
                    {"file": f"{array}.npy"} if isinstance(data, np.ndarray) else {"shape": data}
                )
            script = {
                "job": "kernels",
                "source": f"{source}.py",
                "arrays": entries,
                "steps": steps,
                "save": [saved],
            }
            (directory / "script.json").write_text(json.dumps(script))
