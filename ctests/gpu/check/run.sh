#!/usr/bin/env bash
# Checks Tenon on this machine's first NVIDIA GPU. It needs this folder alone: no Rust, no network.
#
#   run.sh [--rehearse] [--log FILE] [PATTERN]
#
# --rehearse uses the simulated driver in place of a GPU. PATTERN picks steps by their names.
# Each step has its own process and time limit. Exits with 1 if any step fails.
set -uo pipefail
HERE="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"
LIMIT_SECONDS=120
SKIPPED=77

rehearse="" log=gpu-check.log pattern=""
while [ $# -gt 0 ]; do
  case "$1" in
    --rehearse) rehearse=1 ;;
    --log) log="${2:?--log needs a file}" && shift ;;
    -*) echo "error: unknown option $1" >&2 && exit 2 ;;
    *) pattern="$1" ;;
  esac
  shift
done
: >"$log" || exit 2
scratch="$(mktemp -d)" || exit 2
trap 'rm -rf "$scratch"' EXIT

# Naming the device makes a fall-back to the CPU a failure.
unset TENON_CUDA_LIBRARY TENON_HIP_LIBRARY TENON_SIM_CUDA TENON_SIM_HIP
export TENON_DEVICE=cuda:0 LD_LIBRARY_PATH="$HERE/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
export PYTHONDONTWRITEBYTECODE=1 XLA_PYTHON_CLIENT_PREALLOCATE=false
simulator="$HERE/lib/libsim_cuda13.so" driver=libcuda.so.1 bodies=() quick=()
if [ -n "$rehearse" ]; then
  export TENON_CUDA_LIBRARY="$simulator"
  driver="$simulator" bodies=(env LD_PRELOAD=libkernel_bodies.so) quick=(--quick)
fi

passed=0 failed=0 skipped=0

# step NAME COMMAND...: all of its output goes to the log, and that of a failure to the screen too.
step() {
  local name="$1" verdict
  shift
  [[ "$name" =~ $pattern ]] || return 0
  if declare -F "$1" >/dev/null; then "$@"; else limited "$@"; fi >"$scratch/output" 2>&1 </dev/null
  case $? in
    0) verdict=pass passed=$((passed + 1)) ;;
    "$SKIPPED") verdict=skip skipped=$((skipped + 1)) ;;
    124 | 137) verdict="FAIL (out of time)" failed=$((failed + 1)) ;;
    *) verdict="FAIL (status $?)" failed=$((failed + 1)) ;;
  esac
  echo "$verdict: $name" | tee -a "$log"
  sed 's/^/    /' "$scratch/output" >>"$log"
  [[ "$verdict" != FAIL* ]] || tail -n 20 "$scratch/output" | sed 's/^/    /'
}

limited() { timeout --kill-after=5 "$LIMIT_SECONDS" "$@"; }

need() { command -v "$1" >/dev/null || { echo "$1 is not on PATH" && return "$SKIPPED"; }; }

versions() {
  cat "$HERE/VERSION"
  uname -srm
  getconf GNU_LIBC_VERSION
  if [ -n "$rehearse" ]; then
    echo "A rehearsal: no GPU is used."
  else
    limited nvidia-smi --query-gpu=name,driver_version,compute_cap,memory.total --format=csv
  fi
  need nvcc && nvcc --version
  need python3 && python3 --version
  limited "${bodies[@]}" "$HERE/bin/gpu.check.kernels" report
}

# cubin TEST: runs a test of the kernels on a cubin that this machine's nvcc builds.
cubin() {
  need nvcc || return
  local target=native
  [ -z "$rehearse" ] || target=sm_90
  [ -f "$scratch/kernels.cubin" ] ||
    limited nvcc -cubin -arch="$target" "$HERE/kernels.cu" -o "$scratch/kernels.cubin" || return
  limited "${bodies[@]}" "$HERE/bin/gpu.check.kernels" "$1" "$scratch/kernels.cubin"
}

python_step() {
  need python3 && limited "${bodies[@]}" python3 "$HERE/sharing.py" "$@"
}

driver_rules() {
  limited "$HERE/bin/probe_cuda12" "$driver" >"$scratch/driver" 2>/dev/null
  local status=$?
  limited "$HERE/bin/probe_cuda12" "$simulator" >"$scratch/simulator" 2>/dev/null || status=1
  cat "$scratch/driver"
  (cd "$scratch" && diff -U0 simulator driver) && return "$status"
}

sanitized() {
  [ -z "$rehearse" ] || { echo "it needs a GPU" && return "$SKIPPED"; }
  need compute-sanitizer || return
  # Tenon reads statuses such as "not ready" itself, so only memory errors count.
  limited compute-sanitizer --error-exitcode 1 --report-api-errors no "$@" >"$scratch/found" 2>&1
  local status=$?
  cat "$scratch/found"
  ! grep -q "Device not supported" "$scratch/found" || return "$SKIPPED"
  return "$status"
}

step versions versions
for program in "$HERE"/suite/*; do
  step "device/${program##*/device.}" "$program"
done
for test in launch shared_memory cluster graph broken_capture; do
  step "ptx/$test" "${bodies[@]}" "$HERE/bin/gpu.check.kernels" "$test" "$HERE/kernels.ptx"
  step "cubin/$test" cubin "$test"
done
frameworks=(driver)
[ -n "$rehearse" ] || frameworks+=(torch cupy jax)
for framework in "${frameworks[@]}"; do
  for test in $(python3 "$HERE/sharing.py" 2>/dev/null || echo all); do
    step "sharing/$framework/$test" python_step "$framework" "$test"
  done
done
step driver-rules driver_rules
step timings "${bodies[@]}" "$HERE/bin/device_bench" "${quick[@]}"
for test in launch shared_memory graph; do
  step "sanitizer/$test" sanitized "$HERE/bin/gpu.check.kernels" "$test" "$HERE/kernels.ptx"
done
# Last, since a kernel's fault can leave a GPU slow to recover.
step ptx/sticky_error "${bodies[@]}" "$HERE/bin/gpu.check.kernels" sticky_error "$HERE/kernels.ptx"

echo "$passed passed, $failed failed, $skipped skipped${rehearse:+, on the simulated driver}" |
  tee -a "$log"
echo "The log is $log"
[ "$failed" -eq 0 ] && [ "$passed" -gt 0 ]
