#!/usr/bin/env bash
# The simulated HIP 6 gives the statuses that AMD's runtime gives, for each of the probe's rules.
set -euo pipefail
write_hsaco="$1" probe="$2" simulator="$3"
scratch="$(mktemp -d)"
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

"$write_hsaco" >nothing.hsaco
"$probe" "$TENON_HIP_LIBRARY" nothing.hsaco | tee real
"$probe" "$simulator" nothing.hsaco >simulated 2>violations
diff -U0 real simulated
