#!/usr/bin/env bash
# A simulated HIP gives the statuses that AMD's runtime gives, for each of the probe's rules.
set -euo pipefail
on_runtime="$1" write_hsaco="$2" probe="$3" simulator="$4"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$on_runtime" "$write_hsaco" >nothing.hsaco
runtime="$("$on_runtime" "$(type -P printenv)" TENON_HIP_LIBRARY)"
echo "the runtime is $(realpath "$runtime")"
"$on_runtime" "$probe" "$runtime" nothing.hsaco | tee real
"$probe" "$simulator" nothing.hsaco >simulated 2>violations
diff -U0 real simulated
