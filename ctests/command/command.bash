# What the tests of the `tenon` command share: it runs from an installed prefix that has been moved.
source "$SOURCE/ctests/script.sh"

[ -x "$(dirname "$LIBRARY")/tenon" ] || { echo "skipped: no command is beside $LIBRARY" && exit 77; }
install_tenon
PATH="$PREFIX/bin:$PATH"
cp "$BUILD"/ctests/command/kernels/*.so .
SIMS="$BUILD/tools/simulators"
unset TENON_DEVICE
export TENON_CUDA_LIBRARY=/no/cuda.so TENON_HIP_LIBRARY=/no/hip.so

# expect_status STATUS TEXT COMMAND...: it ends with that status, and its standard error has the text.
expect_status() {
  local status=0
  "${@:3}" >out.txt 2>err.txt || status=$?
  if [ "$status" != "$1" ] || [[ "$(cat err.txt)" != *"$2"* ]]; then
    fail "${*:3} ended with $status, and said: $(cat err.txt)"
  fi
}

# expect_json EXPRESSION LIBRARY: the Python expression is true of `report`, which inspect printed.
expect_json() {
  tenon inspect --json "$2" | python3 -c "import json, sys
report = json.load(sys.stdin)
missing = sorted((need['kind'], need['name']) for need in report['missing'])
assert ($1), report"
}

# save_floats FILE NAME=1,2,3...: a safetensors file, written as the format's description says.
save_floats() {
  python3 - "$@" <<'PYTHON'
import json, struct, sys
header, data = {}, b""
for name, numbers in (word.split("=") for word in sys.argv[2:]):
    values = [float(number) for number in numbers.split(",")]
    offsets = [len(data), len(data) + 4 * len(values)]
    header[name] = {"dtype": "F32", "shape": [len(values)], "data_offsets": offsets}
    data += struct.pack(f"<{len(values)}f", *values)
text = json.dumps(header).encode()
open(sys.argv[1], "wb").write(struct.pack("<Q", len(text)) + text + data)
PYTHON
}
