# `devices` and `config`, in each place where the command can be.
source "$SOURCE/ctests/command/command.bash"

[[ "$(TENON_CUDA_LIBRARY="$SIMS/libsim_cuda13.so" tenon devices)" == *"cuda:1  Simulated GPU"* ]]
[[ "$(tenon devices)" == *"/no/cuda.so"* ]]
expect_status 2 "--cflags, --libs or both" tenon config
expect_status 2 "Usage" tenon
expect_status 2 "'nothing'" tenon nothing

echo '#include <tenon/tenon.h>
int main(void) { int32_t n; return TenonDeviceCount(kDLCPU, &n) || n != 1; }' >host.c

# check_layout COMMAND INCLUDE LIB: it prints those folders, and a host that is built so runs.
check_layout() {
  local words
  eval "words=($("$1" config --cflags --libs))"
  [ "${words[*]}" = "-I$2 -L$3 -Wl,-rpath,$3 -ltvm_ffi" ] || fail "$1 printed ${words[*]}"
  cc host.c -o host "${words[@]}" && env -i ./host
}

built="$(dirname "$(realpath "$LIBRARY")")"
check_layout "$built/tenon" "$(realpath "$SOURCE/include")" "$built"
outside="$(mktemp -d /tmp/tenon-target.XXXXXX)" && cp "$built/tenon" "$outside"
expect_status 1 "target folder outside the checkout" "$outside/tenon" config --cflags
rm -r "$outside"
check_layout tenon "$PREFIX/include" "$PREFIX_LIB"
other="$WORK/Zoë's \$prefix"
mv "$PREFIX" "$other"
mv "$other/${PREFIX_LIB#"$PREFIX/"}" libraries
ln -s "$other/bin/tenon" link
expect_status 1 "could not load libtvm_ffi.so" env -i ./link devices
mv libraries "$other/lib64"
expect_output "'-I${other/\'/\'\"\'\"\'}/include'" ./link config --cflags
mv "$other" "${other/\$/}"
check_layout "${other/\$/}/bin/tenon" "${other/\$/}/include" "${other/\$/}/lib64"
