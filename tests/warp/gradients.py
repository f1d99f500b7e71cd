"""Checks the gradient of each call in builtin_cases.py against central differences: gradients.py WEFT"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import builtin_cases
import numpy as np

DEVICE = os.environ.get("WEFT_TEST_DEVICE", "cpu")
POINTS_PER_CALL = 12
# (finite-difference step, tolerance). Only built-ins without a float64 overload are checked in float32.
PRECISIONS = {"float64": (1e-6, 1e-6), "float32": (2**-10, 0.02)}


def run_script(weft, directory, script):
    (directory / "script.json").write_text(json.dumps({"job": "kernels", "source": "calls.py"} | script))
    command = [weft, "run", directory / "script.json", "--out", directory / "out", "--device", DEVICE]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
    return {path.stem: np.load(path) for path in (directory / "out").glob("*.npy")}


def generate_loss_kernel(group, shape):
    """Each thread's loss reads one call's output, so NaNs from other calls must not reach its gradient."""
    terms = (
        f"weights[i, {k}] * value{''.join(f'[{j}]' for j in index)}"
        for k, index in enumerate(np.ndindex(shape))
    )
    scalar = f"wp.{group.scalar}"
    return (
        f"@wp.kernel\ndef compute_loss(out: wp.array2d[wp.{group.result_type}], "
        f"weights: wp.array2d[{scalar}], loss: wp.array[{scalar}]):\n"
        "    i = wp.tid()\n    value = out[i, i % out.shape[1]]\n"
        f"    loss[i] = {' + '.join(terms)}\n"
    )


def check_group(weft, directory, group, rng):
    source = "import warp as wp\n\n" + builtin_cases.generate_source(group)
    (directory / "calls.py").write_text(source)
    shape = run_script(
        weft, directory, {"arrays": {"a": {"dtype": group.result_type, "shape": [1]}}, "save": ["a"]}
    )["a"].shape[1:]
    (directory / "calls.py").write_text(source + generate_loss_kernel(group, shape))
    thread_count = POINTS_PER_CALL * len(group.calls)
    step, tolerance = PRECISIONS[group.scalar]
    point, direction = (rng.uniform(-size, size, (thread_count, 18)) for size in (1.5, 1))
    np.save(directory / "weights.npy", rng.uniform(-1, 1, (thread_count, 16)))
    script = {
        "arrays": {
            name: {"dtype": group.scalar, "file": f"{name}.npy"}
            for name in ("edge_values", "random_values", "weights")
        }
        | {
            "ramp": {"dtype": "float32", "shape": [12]},
            "out": {"dtype": group.result_type, "shape": [thread_count, len(group.calls)]},
            "loss": {"dtype": group.scalar, "shape": [thread_count]},
        },
        "steps": [
            {
                "launch": group.name,
                "dim": [thread_count],
                "args": ["edge_values", "random_values", "ramp", "out"],
            },
            {"launch": "compute_loss", "dim": [thread_count], "args": ["out", "weights", "loss"]},
        ],
        "save": ["loss"],
    }

    def run_perturbed(distance, **extra_script_keys):
        perturbed = point + distance * direction
        np.save(directory / "edge_values.npy", perturbed[:, :2])
        np.save(directory / "random_values.npy", perturbed[:, 2:])
        return run_script(weft, directory, script | extra_script_keys)

    outputs = run_perturbed(0, gradient={"of": "loss", "wrt": ["edge_values", "random_values"]})
    analytic = (np.c_[outputs["edge_values.grad"], outputs["random_values.grad"]] * direction).sum(axis=1)
    with np.errstate(invalid="ignore"):
        fine_estimate, coarse_estimate = (
            (run_perturbed(h)["loss"].astype("f8") - run_perturbed(-h)["loss"]) / (2 * h)
            for h in (step, 2 * step)
        )
        max_error = tolerance * (1 + np.abs(fine_estimate))
        is_smooth = np.abs(fine_estimate - coarse_estimate) < max_error / 2
        is_mismatch = is_smooth & ~(np.abs(analytic - fine_estimate) < max_error)
    for case_index, call in enumerate(group.calls):
        case_threads = slice(case_index, None, len(group.calls))
        if is_mismatch[case_threads].any():
            first = is_mismatch[case_threads].nonzero()[0][0]
            yield (
                f"{group.name}: {call}: expected the directional derivative "
                f"{fine_estimate[case_threads][first]}, got {analytic[case_threads][first]}"
            )
        elif np.isfinite(outputs["loss"][case_threads]).sum() > 2 * is_smooth[case_threads].sum():
            yield f"{group.name}: {call}: finite differences converged at under half of the finite points"


def main(weft):
    groups = builtin_cases.make_float_groups("float64", "d") + builtin_cases.make_float32_groups()
    for group in groups:
        # Narrower floats cannot resolve the finite-difference step, and bit casts are not differentiable.
        group.calls = [
            call
            for call in group.calls
            if not any(name in call for name in ("float16", "float32", "wp.cast"))
        ]
    rng = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as directory:
        failures = [failure for group in groups for failure in check_group(weft, Path(directory), group, rng)]
    print("\n".join(failures) or f"The gradients of {sum(len(group.calls) for group in groups)} calls match.")
    sys.exit(1 if failures else 0)


if __name__ == "__main__":
    main(sys.argv[1])
