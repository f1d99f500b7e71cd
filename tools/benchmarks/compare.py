"""Benchmarks Weft against Warp and ISPC on the same inputs, and checks that their results agree."""

import argparse
import json
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import local_cases
import numpy as np
import toolbox
from programs import Programs, run_command
from tables import format_speedup, print_table_header, print_table_row

ISPC_TARGETS = {"avx512": "avx512skx-i32x16", "avx2": "avx2-i32x8"}
EXAMPLES = Path(__file__).resolve().parents[2] / "docs/examples"


def benchmark_kernels(programs: Programs, title: str, cases: Iterable[Path]) -> None:
    print_table_header(
        f"{title}, in ms", "Case", "Warp", "Weft, 1 thread", "Weft, 2 threads", "Warp's MiB", "Weft's MiB"
    )
    speedups: dict[str, list[float]] = {"small": [], "large": []}
    for case in cases:
        warp = programs.run_warp(case / "script.json")
        one_thread, two_threads = (
            programs.run_weft(case / "script.json", "--threads", threads) for threads in (1, 2)
        )
        programs.require_same_arrays(case)
        speedups[case.name.split("-")[-1]].append(warp["replay_ms"] / two_threads["replay_ms"])
        print_table_row(
            case.name,
            warp["replay_ms"],
            *(format_speedup(warp["replay_ms"], report["replay_ms"]) for report in (one_thread, two_threads)),
            round(warp["peak"]),
            round(two_threads["peak"]),
        )
    for size, values in speedups.items():
        print_table_row(
            f"geometric mean, {size}", "", "", f"{statistics.geometric_mean(values):.1f}×", "", ""
        )


def benchmark_tracks(programs: Programs, cases: Iterable[Path], ispc: Path | None) -> None:
    print_table_header(
        "The track solve, in ms",
        "Case",
        "Vectors",
        "Warp",
        "ISPC by launch",
        "ISPC fused by hand",
        "Weft, 1 thread",
        "Weft, 2 threads",
    )
    cpu_flags = Path("/proc/cpuinfo").read_text().split()
    instruction_sets = [name for name in ISPC_TARGETS if name in cpu_flags or f"{name}vl" in cpu_flags]
    ispc_programs = {name: programs.build_ispc(ispc, ISPC_TARGETS[name]) for name in instruction_sets if ispc}
    for case in cases:
        warp = programs.run_warp(case / "script.json")["replay_ms"]
        for name in instruction_sets:
            one_thread, two_threads = (
                programs.run_weft(case / "tracks.json", "--threads", threads, WEFT_CPU=name)
                for threads in (1, 2)
            )
            half_width = one_thread["config"]["half_width"]
            programs.require_same_tracks(np.load(programs.scratch / "warp/x.npy"), half_width)
            peer = {"per_launch_ms": np.nan, "hand_fused_ms": np.nan}
            if ispc:
                result = programs.scratch / "ispc.raw"
                peer = json.loads(
                    run_command(
                        ispc_programs[name], case / "beads.raw", half_width, result, OMP_NUM_THREADS=1
                    )[0]
                )
                programs.require_same_tracks(np.fromfile(result, "f4"), half_width)
            print_table_row(
                case.name,
                name,
                warp,
                *peer.values(),
                format_speedup(peer["hand_fused_ms"], one_thread["replay_ms"]),
                format_speedup(one_thread["replay_ms"], two_threads["replay_ms"]),
            )
    print("\nThe one-thread speedup is over ISPC fused by hand; the two-thread speedup is over one thread.")


def benchmark_courses(programs: Programs, case: Path) -> None:
    print_table_header(
        "The whole `tracks` job on two threads",
        "Generator",
        "µs per track",
        "Gain over Warp's relaxation alone",
    )
    track_count = len(np.load(case / "count.npy"))
    warp = programs.run_warp(case / "script.json")["replay_ms"]
    for name in ("bezier", "hull", "polar", "voronoi", "checkpoint"):
        options = ["--threads", 2, "--set", f"generator={name}", "--set", f"num_envs={track_count}"]
        weft = programs.run_weft(EXAMPLES / "tracks.json", *options)["replay_ms"]
        print_table_row(f"`{name}`", 1000 * weft / track_count, f"{warp / weft:.1f}×")


def measure_watch_latency_ms(programs: Programs) -> float:
    """Returns the median latency from an edit to its results under --watch. Each edit misses the cache."""
    directory = shutil.copytree(EXAMPLES, programs.scratch / "examples")
    source = (directory / "ripple.py").read_text()
    command: list[Any] = [
        programs.weft,
        "run",
        directory / "ripple.json",
        "--watch",
        "--device",
        "cpu",
        "--out",
        directory / "out",
    ]
    times = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
        results = (line for line in watch.stdout or [] if line.startswith("results"))
        next(results)
        for _ in range(9):
            time.sleep(0.05)
            start = time.perf_counter()
            (directory / "ripple.py").write_text(source.replace("0.25", str(random.uniform(0.2, 0.25))))
            next(results)
            times.append((time.perf_counter() - start) * 1e3)
        watch.terminate()
    return statistics.median(times)


def benchmark_overheads(programs: Programs, cases: list[Path]) -> None:
    print_table_header("Overheads", "What", "Warp", "Weft")
    warp_latency = json.loads(
        run_command(sys.executable, local_cases.KERNELS / "warp_latency.py")[0].splitlines()[-1]
    )
    weft_latency = json.loads(run_command(programs.weft.with_name("weft_latency"))[0])
    print_table_row(
        "A launch of one thread, µs",
        warp_latency["launch"],
        format_speedup(warp_latency["launch"], weft_latency["launch"]),
    )
    print_table_row(
        "The same from C, µs",
        warp_latency["launch"],
        format_speedup(warp_latency["launch"], weft_latency["c"]),
    )
    print_table_row(
        "A graph's node, µs", warp_latency["node"], format_speedup(warp_latency["node"], weft_latency["node"])
    )
    for case in cases:
        cache = programs.scratch / f"cache-{case.name}"
        for state in ("empty", "warm"):
            warp = programs.run_warp(case / "script.json", WARP_CACHE_PATH=cache / "warp")["compile_ms"]
            weft = programs.run_weft(case / "script.json", WEFT_CACHE_DIR=cache)["compile_ms"]
            print_table_row(f"Compiling `{case.name}`, {state} cache, ms", warp, format_speedup(warp, weft))
    script = EXAMPLES / "tracks.json"
    for state in ("empty", "warm"):
        print_table_row(
            f"Compiling the `tracks` job, {state} cache, ms",
            "",
            programs.run_weft(script, WEFT_CACHE_DIR=programs.scratch / "cache")["compile_ms"],
        )
    for track_count in (4096, 40960):
        report = programs.run_weft(script, "--set", f"num_envs={track_count}")
        print_table_row(
            f"The `tracks` job for {track_count} tracks, ms",
            "",
            f"{report['replay_ms']:.0f}, in {report['peak']:.0f} MiB",
        )
    print_table_row(
        "From saving a kernel to its results under `--watch`, ms", "", measure_watch_latency_ms(programs)
    )


def main() -> None:
    benchmark_names = [
        "tracks",
        "courses",
        "kernels",
        "extra",
        "unseen",
        "gradients",
        "primitives",
        "scaling",
        "overheads",
    ]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument(
        "--peers", type=Path, required=True, help="the directory with make_cases.py, run_on_warp.py and ispc/"
    )
    parser.add_argument(
        "--ispc", type=Path, default=shutil.which("ispc"), help="the ISPC compiler; default: the one on PATH"
    )
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 16), help="default: random")
    parser.add_argument("--repeat", type=int, default=5, help="the number of replays for each median")
    parser.add_argument("--only", choices=benchmark_names, nargs="+", default=benchmark_names)
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        programs = Programs(options.weft, options.peers, Path(name), options.repeat)
        cases = programs.scratch / "cases"
        run_command(
            sys.executable, options.peers / "make_cases.py", cases / "peers", f"--seed={options.seed}"
        )
        local_cases.write_cases(cases, options.seed)
        print(f"{run_command(programs.weft, 'devices')[0]}seed    {options.seed}")
        if "tracks" in options.only:
            benchmark_tracks(programs, sorted(cases.glob("peers/relax_*")), options.ispc)
        if "courses" in options.only:
            benchmark_courses(programs, cases / "peers/relax_default-large")
        if "kernels" in options.only:
            benchmark_kernels(programs, "The peers' kernels", sorted(cases.glob("peers/*")))
        if "extra" in options.only:
            benchmark_kernels(programs, "Further kernels", sorted(cases.glob("extra/*")))
        if "unseen" in options.only:
            benchmark_kernels(
                programs, "Kernels that the compiler is not tuned on", sorted(cases.glob("unseen/*"))
            )
        if "gradients" in options.only:
            toolbox.benchmark_gradients(programs, cases / "peers")
        if "primitives" in options.only:
            toolbox.benchmark_primitives(programs, options.seed)
        if "scaling" in options.only:
            toolbox.benchmark_scaling(programs, cases / "peers")
        if "overheads" in options.only:
            benchmark_overheads(
                programs, [cases / f"peers/{case}-small" for case in ("axpy", "march", "relax_default")]
            )


if __name__ == "__main__":
    main()
