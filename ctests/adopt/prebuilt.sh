# A prefix is made from a library and a command that were built elsewhere.
source "$SOURCE/ctests/script.sh"

mkdir parts
cp "$LIBRARY" parts/libtvm_ffi.so
cp "$(dirname "$LIBRARY")/tenon" parts/command
export TENON_LIBRARY="$PWD/parts/libtvm_ffi.so"

TENON_COMMAND="$PWD/parts/command" cmake -S "$SOURCE" -B whole >/dev/null
cmake --install whole --prefix prefix >/dev/null
[[ "$(prefix/bin/tenon config --cflags)" == *"/prefix/include"* ]] || fail "no command is installed"

env -u TENON_COMMAND cmake -S "$SOURCE" -B partial >/dev/null 2>warnings
grep -q "no tenon command" warnings || fail "a missing command is not reported"
