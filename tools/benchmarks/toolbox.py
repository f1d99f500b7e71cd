"""Benchmarks gradients and primitives against Warp, and the scaling of spatial queries with input size."""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import warp as wp
from programs import Programs, run_command
from tables import format_speedup, print_table_header, print_table_row


def write_script_variant(case: Path, name: str, **changes: Any) -> Path:
    script = case / f"{name}.json"
    script.write_text(json.dumps(json.loads((case / "script.json").read_text()) | changes))
    return script


def require_close(name: str, actual: Any, expected: Any, tolerance: float) -> None:
    if not np.abs(actual.astype("f8") - expected).max() <= tolerance * np.abs(expected.astype("f8")).max():
        sys.exit(f"{name}: the results differ by more than the relative tolerance {tolerance}")


def benchmark_gradients(programs: Programs, cases: Path) -> None:
    print_table_header(
        "Gradients on two threads, in ms", "Case", "Forward", "Forward and backward", "Warp's", "Gain"
    )
    for case in sorted([*cases.glob("nbody-*"), *cases.glob("cloth-*")]):
        loss = "a" if case.name.startswith("nbody") else "v"
        script = write_script_variant(case, "gradient", gradient={"of": loss, "wrt": ["x"]})
        warp = programs.run_warp(script)["replay_ms"]
        forward_ms = programs.run_weft(case / "script.json", "--threads", 2)["replay_ms"]
        total_ms = programs.run_weft(script, "--threads", 2)["replay_ms"]
        if loss == "a":  # The cloth overwrites its arrays, so Warp's gradient of it is wrong.
            actual, expected = (
                np.load(programs.scratch / program / "x.grad.npy") for program in ("weft", "warp")
            )
            require_close(case.name, actual, expected, 1e-3)
        print_table_row(
            case.name,
            forward_ms,
            f"{total_ms:.3g} ({total_ms / forward_ms:.1f} forwards)",
            warp,
            f"{warp / total_ms:.1f}×",
        )


def measure_median_ms(action: Callable[[], Any], prepare: Callable[[], Any]) -> float:
    times = []
    for _ in range(9):
        prepare()
        start = time.perf_counter()
        action()
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times)


def run_warp_primitives(host_keys: Any) -> dict[str, tuple[float, Any]]:
    size = len(host_keys)
    keys, values, sums = (wp.zeros(count, dtype=int) for count in (2 * size, 2 * size, size))
    floats, float_sums, total = wp.array(host_keys, dtype=float), wp.zeros(size), wp.zeros(1)
    input_keys = keys[:size]

    def prepare() -> None:
        keys.numpy()[:size], values.numpy()[:size] = host_keys, np.arange(size)

    calls: dict[str, tuple[Callable[[], Any], Any]] = {
        "sum of float32": (lambda: wp.utils.array_sum(floats, total), total),
        "scan of int32": (lambda: wp.utils.array_scan(input_keys, sums), sums),
        "scan of float32": (lambda: wp.utils.array_scan(floats, float_sums), float_sums),
        "sort of int32 pairs": (lambda: wp.utils.radix_sort_pairs(keys, values, size), values),
    }
    return {
        name: (measure_median_ms(call, prepare), out.numpy()[:size].copy())
        for name, (call, out) in calls.items()
    }


def benchmark_primitives(programs: Programs, seed: int) -> None:
    print_table_header("Primitives on two threads, in ms", "What", "Elements", "Warp", "Weft")
    wp.config.log_level = wp.LOG_ERROR
    wp.set_device("cpu")
    for size in (10_000, 200_000, 2_000_000, 20_000_000):
        host_keys = np.random.default_rng(seed).integers(-(2**31), 2**31, size, dtype="i4")
        host_keys.tofile(programs.scratch / "keys.raw")
        weft_times = json.loads(run_command(programs.weft.with_name("weft_primitives"), programs.scratch)[0])
        for name, (warp, result) in run_warp_primitives(host_keys).items():
            actual = np.fromfile(programs.scratch / f"{name}.raw", result.dtype)
            require_close(name, actual, result, 0.01 if "float" in name else 0)
            print_table_row(name, size, warp, format_speedup(warp, weft_times[name]))


def benchmark_scaling(programs: Programs, cases: Path) -> None:
    """Scales each case with ten translated copies of its input, which keeps the work per query constant."""
    print_table_header("Ten times the input, on two threads", "Case", "ms", "ms at 10×", "MiB", "MiB at 10×")
    for name in ("density", "mesh"):
        case = cases / f"{name}-large"
        script = json.loads((case / "script.json").read_text())
        for key, array in script["arrays"].items():
            if "file" not in array:
                array["shape"][0] *= 10
                continue
            data = np.load(case / array["file"])
            shift = len(np.load(case / "p.npy")) if key == "tri" else np.array([1, 0, 0])
            array["file"] = f"{key}-10.npy"
            np.save(
                case / array["file"], np.concatenate([data + k * shift for k in range(10)]).astype(data.dtype)
            )
        script["steps"][-1]["dim"] = [10 * np.prod(script["steps"][-1]["dim"]).item()]
        for grid in script.get("grids", {}).values():
            grid["dims"][0] *= 10
        original, scaled = (
            programs.run_weft(path, "--threads", 2)
            for path in (case / "script.json", write_script_variant(case, "ten", **script))
        )
        print_table_row(
            name, original["replay_ms"], scaled["replay_ms"], round(original["peak"]), round(scaled["peak"])
        )
