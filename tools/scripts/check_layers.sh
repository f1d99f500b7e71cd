#!/usr/bin/env bash
# Checks that every #include respects the layering of the source tree: tools/scripts/check_layers.sh [ROOT]
# Prints one line per violation, and exits with status 1 if there is any.
set -euo pipefail
cd "${1:-$(dirname "$0")/../..}"

# Each row is a directory and the other directories that it may include from. A directory may always include
# from itself. A file belongs to the longest directory in the table that contains it.
public_headers="dsl/include runtime/include"
runtime_base="$public_headers codegen runtime/core"
declare -A allowed_directories=(
    [dsl/include]=""
    [dsl]="dsl/include"
    [codegen]="dsl/include"
    [runtime/include]="dsl/include"
    [runtime/core]="$public_headers codegen"
    [runtime/graph]="$runtime_base"
    [runtime/cpu]="$runtime_base runtime/graph"
    [runtime/cuda]="$runtime_base runtime/graph"
    [runtime/api]="$runtime_base runtime/graph runtime/cpu runtime/cuda"
    [runtime/gradient]="$runtime_base runtime/graph runtime/api"
    [runtime/saved]="$runtime_base runtime/graph runtime/api"
    [kernels/include]="$public_headers"
    [kernels]="$public_headers kernels/include"
    [tools/include]=""
    [tools]="$public_headers kernels/include tools/include"
)

# Public headers must not include these LLVM and CUDA headers.
private_dependency_pattern='^(llvm|llvm-c|clang|cuda|nvtx3)/|^(cuda|nvrtc|nvJitLink|nvToolsExt)[^/]*\.h(pp)?$'

# Sets `layer` to the table row that contains the path $1, or to "" if there is none.
find_layer() {
    layer=$1
    while [[ $layer == */* ]]; do
        layer=${layer%/*}
        [[ -v allowed_directories[$layer] ]] && return
    done
    layer=
}

# Sets `header_path` to the project file that the source file $1 includes as $2, or to "" for an external header.
resolve_header() {
    local candidate
    for candidate in "$2" {dsl,runtime,kernels,tools}/include/"$2" "${1%/*}/$2"; do
        if [[ -f $candidate ]]; then
            header_path=$candidate
            [[ $candidate != *./* ]] || header_path=$(realpath --relative-to=. "$candidate")
            return
        fi
    done
    header_path=
}

violation_count=0
report_violation() {
    echo "$1" >&2
    violation_count=$((violation_count + 1))
}

includes=$(grep -rnoE --include='*.'{cpp,hpp,c,h,cu,inc} '^\s*#\s*include\s*[<"][^>"]+' \
    dsl codegen runtime kernels tools)
while IFS=: read -r file line_number directive; do
    header=${directive##*[<\"]}
    location=$file:$line_number
    find_layer "$file"
    source_layer=$layer
    if [[ -z $source_layer ]]; then
        report_violation "$location: the directory of this file has no row in the table in ${0##*/}"
        continue
    fi
    if [[ $source_layer == */include && $header =~ $private_dependency_pattern ]]; then
        report_violation "$location: a public header must not include the LLVM or CUDA header $header"
    fi
    resolve_header "$file" "$header"
    [[ -n $header_path ]] || continue
    find_layer "$header_path"
    allowed="$source_layer ${allowed_directories[$source_layer]}"
    if [[ -z $layer || " $allowed " != *" $layer "* ]]; then
        report_violation "$location: $source_layer must not include $header_path; it may include from: $allowed"
    fi
done <<<"$includes"

((violation_count == 0))
