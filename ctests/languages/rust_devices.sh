# The crate's tests of devices, on the simulated GPUs.
source "$SOURCE/ctests/script.sh"

# The same build as `scripts/test cargo` makes.
tests="$(cd "$SOURCE" && TENON_LIBRARY="$(realpath "$LIBRARY")" cargo test --locked --workspace \
  --test api --no-run --message-format=json-render-diagnostics |
  sed -n 's/.*"executable":"\([^"]*\/api-[^"]*\)".*/\1/p')"
sims="$BUILD/tools/simulators"

ln -s "$BUILD/ctests/languages/kernels/axpy_body.so" axpy.so
LD_PRELOAD=./axpy.so TENON_DEVICE=cuda:1 TENON_CUDA_LIBRARY="$sims/libsim_cuda13.so" \
  "$tests" --test-threads=1 devices:: objects:: threads::
TENON_DEVICE=rocm TENON_HIP_LIBRARY="$sims/libsim_hip7.so" \
  "$tests" --test-threads=1 devices:: objects:: threads::
