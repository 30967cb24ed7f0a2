# `tenon call`.
source "$SOURCE/ctests/command/command.bash"

file="größe: 1.safetensors"
save_floats "$file" x=1,2 a:y=10,20
cp "$file" before
sum='x: float32[2] [1.0, 2.0]
a:y: float32[2] [11.0, 22.0]'
expect_output "1"$'\n'"$sum" tenon call add.so add "$file:x" "$file:a:y"
TENON_CUDA_LIBRARY="$SIMS/libsim_cuda13.so" expect_output "2"$'\n'"$sum" \
  tenon call --device cuda:1 add.so add "$file:x" "$file:a:y" --save cuda.safetensors
TENON_HIP_LIBRARY="$SIMS/libsim_hip7.so" TENON_DEVICE=hip expect_output "10"$'\n'"$sum" \
  tenon call add.so add "$file:x" "$file:a:y"
cmp before "$file"

# One tensor twice is one tensor; two of one name are told apart.
expect_output $'1\nx: float32[2] [2.0, 4.0]' tenon call add.so add "$file:x" "$file:x"
expect_output $'1\nx: float32[2] [1.0, 2.0]\nx#2: float32[2] [2.0, 4.0]' \
  tenon call add.so add "$file:x" cuda.safetensors:x

expect_output '(-7, -0.5, -1e-09, True, None, "7", "a b", "", "x[1]", float16, cuda:1, 18446744073709551615)' \
  tenon call add.so pack -7 -.5 -1e-9 true none str:7 'a b' '' 'x[1]' dtype:f16 device:cuda:1 18446744073709551615
expect_output "arg0: float16[4] [1.0, -2.5, 5.9604645e-8, inf]" \
  tenon call add.so set_bits 'float16[4]' 15360 49408 1 31744
expect_output "arg0: bfloat16[1] [-2.0]" tenon call add.so set_bits 'bfloat16[1]' 49152
expect_output "arg0: int4[3]" tenon call add.so set_bits 'int4[3]'
expect_output '"größe\n"' tenon call add.so ffi.String $'größe\n'
[ "$(tenon call registers.so demo.square 1.5 | grep -v noise)" = 2.25 ]

# What is saved is the first call's result, however often it is timed.
TENON_CUDA_LIBRARY="$SIMS/libsim_cuda13.so" tenon call add.so add "$file:x" 'float32[2]' \
  --time --device cuda --save timed.safetensors | grep -E '^[0-9.]+.?s a call on cuda:0'
tenon call add.so pack timed.safetensors:arg1 'int8[]' 'bool[0,2]' --save packed.safetensors >/dev/null
[[ "$(tenon call add.so pack packed.safetensors:result.0)" == *"result.0: float32[2] [1.0, 2.0]"* ]]

expect_status 1 "add failed: TypeError: argument 1 (y)" \
  tenon call add.so add "$file:x" 'int32[2]' --save never.safetensors
[ ! -e never.safetensors ]
expect_status 1 "add.so has no function nothing" tenon call add.so nothing
expect_status 1 "absent.so" tenon call absent.so add
expect_status 1 "argument 0 (absent.safetensors:x)" tenon call add.so add absent.safetensors:x
expect_status 1 '2 tensors: "a:y", "x"' tenon call add.so add "$file"
expect_status 1 '"z" is not among the file' tenon call add.so add "$file:z"
expect_status 1 "an extent is not a count" tenon call add.so add 'float32[-1]'
expect_status 1 "too many elements" tenon call add.so add 'float32[9999999999,9999999999]'
expect_status 1 "128 bits" tenon call add.so pack "1$(printf %040d 0)"
expect_status 1 "nothing to save" tenon call add.so pack 1 --save never.safetensors
expect_status 1 "no/such" tenon call add.so pack 'int8[1]' --save no/such/out.safetensors
expect_status 1 "/no/cuda.so" tenon call add.so pack --device cuda
expect_status 2 "'-1'" tenon call add.so pack 'int8[1]' --save -1
expect_status 2 "is not a device" tenon call add.so pack --device gpu
