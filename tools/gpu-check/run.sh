#!/usr/bin/env bash
# Checks Tenon on this machine's first GPU. It needs this folder alone: no Rust, no network.
#
#   run.sh [--half 1|2] [--budget SECONDS] [--log FILE] [--rehearse | --amd] [PATTERN]
#
# The most telling steps come first, and each has its own process and time limit. Each half ends
# within its budget, and names the steps that it had no time for. PATTERN picks steps by name.
# --rehearse uses the simulated CUDA driver. --amd runs only the device suite, on an AMD card.
# Exits with 1 if a step fails, and otherwise with 3 if one did not run for lack of time.
set -uo pipefail
HERE="$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)"
STEP_SECONDS=120
GRACE_SECONDS=2 # between asking a step to end and killing it
SKIPPED=77

refuse() {
  echo "error: $*" >&2
  exit 2
}

rehearse=""
amd=""
halves=(1 2)
budget=530
log=gpu-check.log
pattern=""
while [ $# -gt 0 ]; do
  case "$1" in
    --rehearse) rehearse=1 ;;
    --amd) amd=1 ;;
    --half)
      [[ "${2:-}" =~ ^[12]$ ]] || refuse "--half is 1 or 2"
      halves=("$2")
      shift
      ;;
    --budget)
      [[ "${2:-}" =~ ^[1-9][0-9]{0,5}$ ]] || refuse "--budget is a whole number of seconds"
      budget="$2"
      shift
      ;;
    --log)
      [ -n "${2:-}" ] || refuse "--log needs a file"
      log="$2"
      shift
      ;;
    -*) refuse "unknown option $1" ;;
    *) pattern="$1" ;;
  esac
  shift
done
[ -z "$rehearse" ] || [ -z "$amd" ] || refuse "--rehearse and --amd exclude each other"
: >"$log" || exit 2
scratch="$(mktemp -d)" || exit 2
trap 'rm -rf "$scratch"' EXIT

# Naming the device makes a fall-back to the CPU a failure.
unset TENON_CUDA_LIBRARY TENON_SIM_CUDA TENON_SIM_HIP TENON_LIBRARY
export TENON_DEVICE=cuda:0 PYTHONDONTWRITEBYTECODE=1 XLA_PYTHON_CLIENT_PREALLOCATE=false
[ -z "$amd" ] || TENON_DEVICE=rocm:0
simulator="$HERE/simulator/libsim_cuda13.so"
driver=libcuda.so.1
quick=()
bodies=()
if [ -n "$rehearse" ]; then
  export TENON_CUDA_LIBRARY="$simulator"
  driver="$simulator"
  quick=(--quick)
  # The loader splits LD_PRELOAD at spaces, so it is given a bare name.
  export LD_LIBRARY_PATH="$HERE/simulator${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
  bodies=(LD_PRELOAD=libkernel_bodies.so)
fi
# The C programs use the Python package's copy of the library.
linked=(env "LD_LIBRARY_PATH=$HERE/python/tenon/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}")

passed=0 failed=0 skipped=0 not_run=0

# step NAME FUNCTION [ARG...]: all of its output goes to the log, and that of a failure to the
# screen too.
step() {
  local name="$1" verdict started=$SECONDS
  shift
  [[ "$name" =~ $pattern ]] || return 0
  step_end=$((SECONDS + STEP_SECONDS < half_end ? SECONDS + STEP_SECONDS : half_end))
  if [ "$SECONDS" -ge "$step_end" ]; then
    not_run=$((not_run + 1))
    echo "not run (the budget is spent): $name" | tee -a "$log"
    return
  fi
  "$@" >"$scratch/output" 2>&1 </dev/null
  local status=$?
  case "$status" in
    0) verdict=pass ;;
    "$SKIPPED") verdict=skip ;;
    124 | 137)
      verdict="FAIL (out of time)"
      [ "$step_end" -ne "$half_end" ] || verdict="not run (the budget ended it)"
      ;;
    *) verdict="FAIL (status $status)" ;;
  esac
  case "$verdict" in
    pass) passed=$((passed + 1)) ;;
    skip) skipped=$((skipped + 1)) ;;
    FAIL*) failed=$((failed + 1)) ;;
    *) not_run=$((not_run + 1)) ;;
  esac
  echo "$verdict: $name, $((SECONDS - started)) s" | tee -a "$log"
  sed 's/^/    /' "$scratch/output" >>"$log"
  [[ "$verdict" != FAIL* ]] || tail -n 20 "$scratch/output" | sed 's/^/    /'
}

# Runs a command for at most what is left of the step's time.
limited() {
  [ "$SECONDS" -lt "$step_end" ] || return 124
  timeout --kill-after="$GRACE_SECONDS" $((step_end - SECONDS)) "$@"
}

# skip REASON: gives the status of a skipped step.
skip() {
  echo "$1"
  return "$SKIPPED"
}

need() { command -v "$1" >/dev/null || skip "$1 is not on PATH"; }

program() { limited "${linked[@]}" "${bodies[@]}" "$HERE/bin/$1" "${@:2}"; }

versions() {
  cat "$HERE/VERSION"
  uname -srm
  getconf GNU_LIBC_VERSION
  if [ -n "$rehearse" ]; then
    echo "A rehearsal: no GPU is used."
  elif [ -z "$amd" ]; then
    limited nvidia-smi --query-gpu=name,driver_version,compute_cap,memory.total --format=csv
  fi
  need nvcc && limited nvcc --version
  need python3 && limited python3 --version
  program check_kernels report
}

device_suite() {
  local test
  for test in "$HERE"/suite/*; do
    step "device/${test##*/device.}" limited "${linked[@]}" "$test"
  done
}

# cubin TEST: runs a test of the kernels on a cubin that this machine's nvcc builds.
cubin() {
  need nvcc || return
  local target=native
  [ -z "$rehearse" ] || target=sm_90
  [ -f "$scratch/kernels.cubin" ] ||
    limited nvcc -cubin -arch="$target" "$HERE/kernels.cu" -o "$scratch/kernels.cubin" || return
  program check_kernels "$1" "$scratch/kernels.cubin"
}

python_program() {
  need python3 || return
  limited env "${bodies[@]}" PYTHONPATH="$HERE/python" python3 "$HERE/$1" "${@:2}"
}

# sharing FRAMEWORK: two processes, since importing a framework is slow.
sharing() {
  [ -z "$rehearse" ] || [ "$1" = driver ] || return 0
  step "sharing/$1" python_program sharing.py "$1" framework_first
  step "sharing/$1/tenon-first" python_program sharing.py "$1" tenon_first
}

# need_file NAME: one that the folder has only if it was built with the kernel packages.
need_file() { [ -e "$HERE/$1" ] || skip "the folder has no $1"; }

need_gpu() { [ -z "$rehearse" ] || skip "it needs a GPU"; }

# The exports of TileLang and Triton are compiled for sm_90a alone.
need_hopper() {
  local capability=9.0
  [ -n "$rehearse" ] ||
    capability="$(limited nvidia-smi -i 0 --query-gpu=compute_cap --format=csv,noheader)" || return
  [ "$capability" = 9.0 ] || skip "this GPU's capability is not 9.0"
}

# on_hopper FUNCTION ARG: runs it on TileLang's product.
on_hopper() { need_file matmul.so && need_hopper && "$@" "$HERE/matmul.so"; }

triton() { need_file triton && need_hopper && program triton_host "$HERE/triton"; }

# In a rehearsal, the stand-in for the CUDA runtime comes earlier on the loader's path.
flashinfer() {
  need_file flashinfer || return
  local folders="$HERE/python/tenon/lib:${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$HERE/flashinfer"
  limited env "LD_LIBRARY_PATH=$folders" "$HERE/bin/flashinfer_host" "$HERE/flashinfer/page.so"
}

from_source() {
  need nvcc || return
  local options=()
  if [ -n "$rehearse" ]; then
    need_file simulator/libcudart.so.13 || return
    options=(-cudart=none "-L$HERE/simulator" -l:libcudart.so.13)
  fi
  python_program source.py "${options[@]}"
}

driver_rules() {
  limited "$HERE/bin/probe_cuda12" "$driver" >"$scratch/driver" 2>/dev/null
  local status=$?
  cat "$scratch/driver"
  limited "$HERE/bin/probe_cuda12" "$simulator" >"$scratch/simulator" 2>/dev/null || return
  (cd "$scratch" && diff -U0 simulator driver) && return "$status"
}

sanitized() {
  need_gpu || return
  need compute-sanitizer || return
  # Tenon reads statuses such as "not ready" itself, so only memory errors count.
  limited "${linked[@]}" compute-sanitizer --error-exitcode 1 --report-api-errors no \
    "$HERE/bin/$1" "${@:2}" >"$scratch/found" 2>&1
  local status=$?
  cat "$scratch/found"
  ! grep -q "Device not supported" "$scratch/found" || return "$SKIPPED"
  return "$status"
}

KERNEL_TESTS=(launch shared_memory cluster graph broken_capture)
SERVING_TESTS=(no_device_wait reuse_in_order fork_and_join readers_overlap upload graph_memory
  priority green_context wrapped_release)

first_half() {
  local test
  step versions versions
  device_suite
  [ -z "$amd" ] || return 0
  step tilelang/c on_hopper program tilelang_host
  step triton triton
  step flashinfer flashinfer
  step driver-rules driver_rules
  for test in "${SERVING_TESTS[@]}"; do
    step "serving/$test" program check_serving "$test" "$HERE/kernels.ptx"
  done
  for test in "${KERNEL_TESTS[@]}"; do
    step "ptx/$test" program check_kernels "$test" "$HERE/kernels.ptx"
  done
  step python python_program package.py
  step tilelang/python on_hopper python_program product.py
  step operators/tenon python_program operators.py tenon
  [ -n "$rehearse" ] || step operators/torch python_program operators.py torch
  sharing driver
  sharing torch
  step timings program device_bench "${quick[@]}"
}

second_half() {
  local test
  [ -z "$amd" ] || return 0
  step source from_source
  sharing cupy
  sharing jax
  for test in "${KERNEL_TESTS[@]}"; do
    step "cubin/$test" cubin "$test"
  done
  for test in launch shared_memory graph; do
    step "sanitizer/$test" sanitized check_kernels "$test" "$HERE/kernels.ptx"
  done
  step sanitizer/reuse_in_order sanitized check_serving reuse_in_order "$HERE/kernels.ptx"
  step sanitizer/tilelang on_hopper sanitized tilelang_host
  # Last, since a kernel's fault can leave a GPU slow to recover.
  step ptx/sticky_error program check_kernels sticky_error "$HERE/kernels.ptx"
}

for half in "${halves[@]}"; do
  half_end=$((SECONDS + budget))
  if [ "$half" = 1 ]; then first_half; else second_half; fi
done

echo "$passed passed, $failed failed, $skipped skipped, $not_run not run\
${rehearse:+, on the simulated driver}" | tee -a "$log"
echo "The log is $log"
[ "$failed" -eq 0 ] || exit 1
[ "$not_run" -eq 0 ] || exit 3
[ "$passed" -gt 0 ]
