# What the tests of examples/languages share: each host runs on an installed Tenon, from a copy.
source "$SOURCE/ctests/script.sh"

install_tenon
cp -r "$SOURCE/examples/languages/." .
cc "${STRICT[@]}" -I"$PREFIX/include" -shared -fPIC kernel.c -o kernel.so

# Each host squares an array, and then reads an error.
HOST_OUTPUT="1 4 9
TypeError: argument 0 (x) must have dtype float32, not int32"

# check_host COMMAND...: runs it on the two libraries.
check_host() {
  expect_output "$HOST_OUTPUT" "$@" "$PREFIX_LIB/libtvm_ffi.so" "$WORK/kernel.so"
}
