"""Prints results as tables in Markdown."""

from typing import Any


def print_table_header(title: str, *columns: str) -> None:
    print(f"\n## {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}", flush=True)


def print_table_row(*cells: Any) -> None:
    print(
        "|",
        " | ".join(
            f"{cell:.3g}"
            if isinstance(cell, float) and cell < 1000
            else f"{cell:.0f}"
            if isinstance(cell, float)
            else str(cell)
            for cell in cells
        ),
        "|",
        flush=True,
    )


def format_speedup(baseline_time: float, measured_time: float) -> str:
    return f"{measured_time:.3g} ({baseline_time / measured_time:.1f}×)"
