#!/usr/bin/env bash
# Runs the GPU tests, checks that GPU and CPU results are bit-identical, and times the GPU.
#   check [--device cuda:N] [--tracks COUNT] [--sanitizer] [--sweep]
set -euo pipefail

device=cuda track_count=4096 sanitizer='' sweep=''
while (($# > 0)); do
    case $1 in
        --device) device=$2 && shift ;;
        --tracks) track_count=$2 && shift ;;
        --sweep) sweep=yes ;;
        --sanitizer) sanitizer=$(command -v compute-sanitizer) || { echo "compute-sanitizer is not on PATH" >&2 && exit 2; } ;;
        *) echo "usage: check [--device cuda:N] [--tracks COUNT] [--sanitizer] [--sweep]" >&2 && exit 2 ;;
    esac
    shift
done

bundle_directory=$(cd "$(dirname "$0")" && pwd)
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
cd "$work_directory"
export LD_LIBRARY_PATH=$bundle_directory/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}
export WEFT_CACHE_DIR=$work_directory/cache WEFT_EXAMPLES_DIR=$bundle_directory/examples WEFT_TEST_DATA_DIR=$bundle_directory/data WEFT_TEST_DEVICE=$device

failures=()
run_check() { "${@:2}" || failures+=("$1"); }
run_job() { "$bundle_directory/weft" run "$1.json" --out "$2" "${@:3}" >/dev/null; }
read_metric() { sed -n "s/^  \"$2\": \(.*\),$/\1/p" "$1/report.json"; }

compare_arrays() {
    local array
    for array in "$1"/*.npy; do
        cmp "$array" "$2/$(basename "$array")" || return 1
    done
    echo "$2: bit-identical to the CPU"
}

echo "== Devices"
"$bundle_directory/weft" devices
echo "{\"job\": \"tracks\", \"num_envs\": $track_count}" >pipeline.json
echo "{\"job\": \"tracks\", \"num_envs\": $track_count, \"half_width\": 0.5, \"scale\": 10}" >wide.json
echo '{"job": "tracks", "input": "beads/relaxed.npy", "only": "relax"}' >solve.json
run_job pipeline probe --device "$device" --set num_envs=1
run_job pipeline beads --device cpu --set relax_enable=false --set attempts=1

echo "== Tests"
run_check tests "$bundle_directory/weft_tests" '[device]~[.],[cuda]~[.]'

echo "== Bitwise comparison"
for job in solve pipeline wide; do
    run_job "$job" "$job-cpu" --device cpu
    run_job "$job" "$job-fused" --device "$device" --repeat 11
    run_job "$job" "$job-unfused" --device "$device" --repeat 11 --no-fuse
    run_check "$job comparison" compare_arrays "$job-cpu" "$job-fused"
    run_check "$job comparison, unfused" compare_arrays "$job-cpu" "$job-unfused"
done

for tool in ${sanitizer:+memcheck racecheck synccheck initcheck}; do
    echo "== compute-sanitizer $tool"
    run_check "$tool" "$sanitizer" --tool "$tool" --error-exitcode 1 \
        "$bundle_directory/weft" run pipeline.json --out sanitized --device "$device" --set num_envs=16
    run_check "$tool, grid launches" "$sanitizer" --tool "$tool" --error-exitcode 1 \
        "$bundle_directory/weft_tests" 'random grid programs*,random loops*,*sort*[device]'
done

echo "== Milliseconds per replay of $track_count tracks"
printf '| Job | Fused | --no-fuse | Speedup | CPU |\n|---|---|---|---|---|\n'
for job in solve pipeline wide; do
    awk -v job="$job" -v fused="$(read_metric "$job-fused" replay_ms)" -v unfused="$(read_metric "$job-unfused" replay_ms)" \
        -v cpu="$(read_metric "$job-cpu" replay_ms)" \
        'BEGIN { printf "| %s | %.3f | %.3f | %.1fx | %.1f |\n", job, fused, unfused, unfused / fused, cpu }'
done

if [[ -n $sweep ]]; then
    echo "== Scheduling options"
    run_check sweep "$bundle_directory/weft_gpu_sweep" --device "$device" solve.json pipeline.json "$bundle_directory"/examples/{gates,knot,ripple,sand}.json
    run_check primitives "$bundle_directory/weft_gpu_primitives"
fi

if ((${#failures[@]} > 0)); then
    printf 'FAILED: %s\n' "${failures[@]}"
    exit 1
fi
echo "All checks passed in $SECONDS s."
