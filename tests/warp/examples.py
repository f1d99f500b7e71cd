"""Runs `weft check` on Warp's bundled examples and counts the accepted kernels: examples.py WEFT"""

import collections
import re
import subprocess
import sys
from pathlib import Path

import warp

REQUIRED_EXAMPLES = ("wave", "raymarch", "fluid", "graph_capture", "dem", "sph", "mesh", "raycast")
REQUIRED_FILES = {f"example_{name}.py" for name in REQUIRED_EXAMPLES}


def main(weft):
    status_counts = collections.Counter()
    error_counts = collections.Counter()
    passed_files = set()
    for path in sorted((Path(warp.__file__).parent / "examples").rglob("*.py")):
        declared_count = len(re.findall(r"^\s*@wp\.kernel", path.read_text(), re.MULTILINE))
        process = subprocess.run([weft, "check", path], capture_output=True, text=True)
        statuses = re.findall(r"^\w+: (fine \(L|failed|generic)", process.stdout, re.MULTILINE)
        assert process.returncode in (0, 2) and (
            statuses or not re.search(r"^@wp\.kernel", path.read_text(), re.MULTILINE)
        ), process.stderr
        status_counts.update(status.removesuffix(" (L") for status in statuses)
        status_counts["inside host code"] += declared_count - len(statuses)
        for error in re.findall(r"^\S+:\d+:\d+: (.*)", process.stderr, re.MULTILINE) if statuses else []:
            error_counts[error.split("is not supported: ")[-1]] += 1
        if process.returncode == 0:
            passed_files.add(path.name)
    print(f"Of {status_counts.total()} kernels: {dict(status_counts)}")
    for error, count in error_counts.most_common():
        print(f"{count:4} {error}")
    assert passed_files >= REQUIRED_FILES, REQUIRED_FILES - passed_files


if __name__ == "__main__":
    main(sys.argv[1])
