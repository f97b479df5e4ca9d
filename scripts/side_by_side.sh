#!/usr/bin/env bash
# Runs two commands at once, each on half of the cores, and fails if either does.
# Sharing all the cores is slower, as onnxruntime's threads spin while they wait for each other.
# Usage: side_by_side.sh PYTHON FIRST SECOND
set -uo pipefail

read -r first_cores second_cores < <("$1" -c '
import os
cores = [str(core) for core in sorted(os.sched_getaffinity(0))]
print(",".join(cores[: (len(cores) + 1) // 2]), ",".join(cores[len(cores) // 2 :]))')

output=$(mktemp)
trap 'kill $(jobs -p) 2>/dev/null; rm -f "$output"' EXIT
taskset --cpu-list "$second_cores" bash -c "exec $3" >"$output" 2>&1 &
taskset --cpu-list "$first_cores" bash -c "exec $2"
first_status=$?
wait $!
second_status=$?
cat "$output"
[ "$first_status" = 0 ] && [ "$second_status" = 0 ]
