# `tenon call` loses nothing from its inputs, and takes each word as its writer meant it.
source "$SOURCE/ctests/command/command.bash"

show() { tenon call add.so pack "$@" | grep -v '^(\|^result'; }

# A save onto an input changes only the tensors that came from it.
save_floats m.safetensors x=1,2 y=10,20 arg0=7
python3 - <<'PYTHON'
import struct
old = open("m.safetensors", "rb").read()
note = b'{"__metadata__":{"format":"pt"},'
length = struct.unpack("<Q", old[:8])[0] + len(note) - 1
open("m.safetensors", "wb").write(struct.pack("<Q", length) + note + old[9:])
PYTHON
save_floats other.safetensors y=100,200
expect_status 0 '"y" is saved as "y#2"' \
  tenon call add.so add other.safetensors:y m.safetensors:y --save ./m.safetensors
tenon call add.so add 'float32[2]' m.safetensors:x --save m.safetensors >/dev/null
expect_output 'x: float32[2] [1.0, 2.0]
y: float32[2] [110.0, 220.0]
y#2: float32[2] [100.0, 200.0]
arg0: float32[1] [7.0]' show m.safetensors:{x,y,y#2,arg0}
grep -qa '"format":"pt"' m.safetensors

# So does one onto a shard of an input, and neither the index nor the library can be overwritten.
index=m.safetensors.index.fp16.json
save_floats one.safetensors a=1 b=2
save_floats two.safetensors c=3 d=4
echo '{"weight_map": {"a": "one.safetensors", "b": "one.safetensors", "c": "two.safetensors",
  "d": "two.safetensors"}}' >"$index"
tenon call add.so add "$index:a" "$index:c" --save two.safetensors >/dev/null
expect_status 1 "is read as an index" tenon call add.so pack "$index:a" --save "$index"
expect_status 1 "the library itself" tenon call add.so pack "$index:a" --save add.so
expect_output $'c: float32[1] [4.0]\nd: float32[1] [4.0]' show "$index:"{c,d}

# Only the tensor that is named is read: the other would not fit. The file is sparse.
python3 - <<'PYTHON'
import json, struct
size = 1 << 36
header = json.dumps({
    "bias": {"dtype": "U8", "shape": [1], "data_offsets": [0, 1]},
    "huge": {"dtype": "U8", "shape": [size], "data_offsets": [1, 1 + size]},
}).encode()
with open("huge.safetensors", "wb") as file:
    file.write(struct.pack("<Q", len(header)) + header + b"\7")
    file.truncate(file.tell() + size)
PYTHON
(ulimit -v 4000000 && expect_output 'bias: uint8[1] [7]' show huge.safetensors:bias)

printf '%s' '{"weight_map": {"w": "\u001b[2J"}}' >"$index"
expect_status 1 '\u{1b}[2J' tenon call add.so pack "$index"

expect_output '(16, -31, 5, 10, "0x", "fp16[2]")' \
  tenon call add.so pack 0x10 -0x1F 0b101 010 0x 'str:fp16[2]'
expect_status 1 "fp16 is no dtype" tenon call add.so pack 'fp16[2]'
expect_status 1 "only from safetensors files" tenon call add.so pack x.npy
