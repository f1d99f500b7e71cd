"""Checks that docs/builtins.md is current, or regenerates it: builtins_table.py WEFT [--write]

`WEFT builtins` prints Weft's built-in table. Warp's functions and their groups come from Warp if it is
installed, and otherwise from the page itself, so the check needs no Warp.
"""

import argparse
import collections
import difflib
import importlib.util
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

PAGE = Path(__file__).resolve().parents[2] / "docs/builtins.md"

# Warp lists here the tile overloads of operators such as `add`, whose other overloads Weft implements.
TILE_GROUP = "Tile Primitives"


@dataclass(frozen=True)
class WarpCatalog:
    """The kernel functions that a version of Warp documents."""

    version: str
    names_by_group: dict[str, set[str]]


def read_catalog_from_warp() -> WarpCatalog:
    import warp
    from warp._src.context import builtin_functions

    names_by_group: dict[str, set[str]] = collections.defaultdict(set)
    for name, function in builtin_functions.items():
        for overload in getattr(function, "overloads", [function]):
            if not overload.hidden:
                names_by_group[overload.group].add(name)
    return WarpCatalog(warp.__version__, names_by_group)


def read_catalog_from_page(page_text: str) -> WarpCatalog:
    version = re.search(r"that Warp (\S+) documents", page_text)
    if version is None:
        sys.exit(f"{PAGE} names no version of Warp; regenerate it with Warp installed")
    rows = re.findall(r"^\| ([^|]+) \|(.*`.*)\|$", page_text, re.MULTILINE)
    return WarpCatalog(version[1], {group: set(re.findall(r"`(\w+)`", cells)) for group, cells in rows})


def format_names(names: set[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names))


def generate_page(weft_names: set[str], catalog: WarpCatalog) -> str:
    warp_names = set().union(*catalog.names_by_group.values())
    lines = [
        "# Warp's built-ins",
        "",
        f"Weft implements {len(warp_names & weft_names)} of the {len(warp_names)} kernel functions "
        f"that Warp {catalog.version} documents.",
        "[Warp source](source.md) calls them as `wp.NAME`. "
        "The [language guide](language.md#built-in-functions) lists the C++ ones.",
        "",
        "Weft has no tiles, so no function accepts one. "
        "Operators such as `add` are implemented only for other types.",
        "",
        "| Warp's group | Implemented | Not implemented |",
        "|---|---|---|",
    ]
    for group, names in catalog.names_by_group.items():
        implemented_names = set() if group == TILE_GROUP else names & weft_names
        lines.append(
            f"| {group} | {format_names(implemented_names)} | {format_names(names - implemented_names)} |"
        )
    if other_names := weft_names - warp_names:
        lines += [
            "",
            f"Weft also implements these, which are not in Warp's list: {format_names(other_names)}.",
        ]
    lines += ["", "`python3 tests/warp/builtins_table.py build/weft --write` generates this page."]
    return "\n".join(lines) + "\n"


def main() -> None:
    parser = argparse.ArgumentParser(description="Checks that docs/builtins.md is current.")
    parser.add_argument("weft", help="the path of the weft command")
    parser.add_argument("--write", action="store_true", help="regenerate the page")
    arguments = parser.parse_args()

    listing = subprocess.run([arguments.weft, "builtins"], check=True, capture_output=True, text=True).stdout
    actual_text = PAGE.read_text(encoding="utf-8")
    has_warp = importlib.util.find_spec("warp") is not None
    catalog = read_catalog_from_warp() if has_warp else read_catalog_from_page(actual_text)
    expected_text = generate_page(set(listing.split()), catalog)
    if arguments.write:
        PAGE.write_text(expected_text, encoding="utf-8")
    elif actual_text != expected_text:
        difference = difflib.unified_diff(actual_text.splitlines(), expected_text.splitlines(), lineterm="")
        sys.exit("\n".join([*difference, f"{PAGE} is stale; run this program with --write"]))


if __name__ == "__main__":
    main()
