"""Runs Weft and its peers, and checks that their results agree."""

import json
import os
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

Report = dict[str, Any]


def run_command(*arguments: Any, **variables: Any) -> tuple[str, float]:
    """Runs a command with extra environment `variables`. Returns its stdout and peak memory in MiB."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    with tempfile.TemporaryDirectory() as directory:
        peak_file = Path(directory) / "peak"
        command = ["/usr/bin/time", "--format=%M", f"--output={peak_file}", *map(str, arguments)]
        process = subprocess.run(command, capture_output=True, text=True, env=environment)
        if process.returncode != 0:
            sys.exit(process.stderr)
        return process.stdout, int(peak_file.read_text()) / 1024


@dataclass(frozen=True)
class Programs:
    weft: Path
    peers: Path
    scratch: Path
    repeat: int

    def _run_and_read_report(self, name: str, arguments: list[Any], variables: dict[str, Any]) -> Report:
        _, peak_memory = run_command(
            *arguments, "--out", self.scratch / name, "--repeat", self.repeat, **variables
        )
        report: Report = json.loads((self.scratch / name / "report.json").read_text())
        return report | {"peak": peak_memory}

    def run_weft(self, script: Path, *options: Any, **variables: Any) -> Report:
        return self._run_and_read_report(
            "weft", [self.weft, "run", script, "--device", "cpu", "--overwrite", *options], variables
        )

    def run_warp(self, script: Path, **variables: Any) -> Report:
        return self._run_and_read_report(
            "warp", [sys.executable, self.peers / "run_on_warp.py", script], variables
        )

    def build_ispc(self, compiler: Path, target: str) -> Path:
        program = self.scratch / target
        source = self.peers / "ispc"
        run_command(
            compiler,
            "-O3",
            "--pic",
            f"--target={target}",
            source / "relax.ispc",
            "-o",
            f"{program}.o",
            "-h",
            self.scratch / "relax_ispc.h",
        )
        run_command(
            "g++",
            "-std=c++23",
            "-O2",
            "-fopenmp",
            f"-I{self.scratch}",
            source / "main.cpp",
            f"{program}.o",
            "-o",
            program,
        )
        return program

    def require_same_arrays(self, case: Path) -> None:
        """Kernels that branch on rounded values may differ in a few elements."""
        has_branches = case.name.startswith(("relax", "gates", "march", "mandelbrot"))
        # Warp's svd3 is accurate to only two or three digits.
        tolerance_scale = 100 if case.name.startswith("corotate") else 1
        for name in json.loads((case / "script.json").read_text())["save"]:
            actual, expected = (
                np.load(self.scratch / program / f"{name}.npy") for program in ("weft", "warp")
            )
            tolerance = (
                0
                if expected.dtype.kind != "f"
                else 1e-3 * np.abs(expected) + 1e-4 * np.nanmax(np.abs(expected))
            )
            matches = (np.abs(actual.astype("f8") - expected) <= tolerance_scale * tolerance) | (
                np.isnan(actual) & np.isnan(expected)
            )
            if (~matches).mean() > (0.005 if has_branches else 0):
                sys.exit(
                    f"{case.name}: Weft and Warp disagree "
                    f"in {(~matches).sum()} of {matches.size} elements of {name}"
                )

    def require_same_tracks(self, expected: Any, half_width: float) -> None:
        """Bounds the median and 90th percentile error, since contacts amplify rounding in a few tracks."""
        actual = np.load(self.scratch / "weft/relaxed.npy")
        expected = expected.reshape(actual.shape)
        errors = np.nanmax(np.abs(actual - expected), axis=(1, 2)) / half_width
        same_padding = np.array_equal(np.isnan(actual), np.isnan(expected))
        if not same_padding or np.median(errors) > 3e-4 or np.percentile(errors, 90) > 3e-3:
            sys.exit(f"The tracks disagree: the median error is {np.median(errors):.2g} half-widths")
