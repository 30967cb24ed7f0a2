# A C program builds against a moved prefix with pkg-config's flags alone.
source "$SOURCE/ctests/script.sh"
need pkg-config
install_tenon

export PKG_CONFIG_PATH="$PREFIX_LIB/pkgconfig"
# pkg-config escapes the spaces in its answers for a shell to read.
declare -a cflags libs
eval "cflags=($(pkg-config --cflags tenon)) libs=($(pkg-config --libs tenon))"
cp "$SOURCE"/examples/rms_norm/{kernel,host}.c .
cc "${STRICT[@]}" "${cflags[@]}" -shared -fPIC kernel.c -o kernel.so -lm
cc "${STRICT[@]}" "${cflags[@]}" host.c -o host "${libs[@]}"
./host ./kernel.so
[[ "$(ldd host)" == *"libtvm_ffi.so => $PREFIX/"* ]] || fail "the host loads another library"
