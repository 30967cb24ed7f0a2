# A new project takes the crate from a git URL, builds the runtime, and ships with nothing else.
source "$SOURCE/ctests/script.sh"
need git
install_tenon
cp -r "$SOURCE/examples/languages/." .
cc "${STRICT[@]}" -I"$PREFIX/include" -shared -fPIC kernel.c -o kernel.so
repository_of_source origin

# Cargo's clone of that repository goes away with this test.
cargo_home="${CARGO_HOME:-$HOME/.cargo}"
mkdir home
for shared in "$cargo_home"/{registry,config.toml,config,.package-cache,.package-cache-mutate}; do
  [ ! -e "$shared" ] || ln -s "$shared" home/
done
unset TENON_LIBRARY LD_LIBRARY_PATH
export CARGO_HOME="$WORK/home" CARGO_TARGET_DIR="$WORK/target" TENON_DEVICE=cpu
# The quickest build that there is: only the wiring is under test.
export CARGO_PROFILE_RELEASE_{OPT_LEVEL=0,LTO=off,CODEGEN_UNITS=16} CARGO_PROFILE_DEV_DEBUG=false
export CARGO_INCREMENTAL=0

# new_project NAME DEFAULT-FEATURES
new_project() {
  mkdir -p "$1/src"
  printf '[package]\nname = "%s"\nedition = "2024"\n' "$1" >"$1/Cargo.toml"
  printf '[dependencies]\ntenon-ffi = { git = "%s", default-features = %s }\n' \
    "file://${WORK// /%20}/origin" "$2" >>"$1/Cargo.toml"
}

new_project kernel false
printf '[lib]\ncrate-type = ["cdylib"]\n' >>kernel/Cargo.toml
block docs/guides/rust.md rust 4 >kernel/src/lib.rs
cat "$SOURCE/ctests/languages/rust/more_kernels.rs" >>kernel/src/lib.rs
cargo build --quiet --manifest-path kernel/Cargo.toml
[ -z "$(find target -name libtvm_ffi.so)" ] || fail "a kernel library built the runtime"
! nm -D target/debug/libkernel.so | grep -E 'TVMFFI|Tenon' || fail "a kernel library links it"

new_project user true
mkdir user/src/bin
cp rust/src/main.rs user/src/bin/example.rs
cp "$SOURCE/ctests/languages/rust/one_runtime.rs" user/src/bin
block docs/guides/rust.md rust 1 >user/src/bin/page1.rs
block docs/guides/writing-kernels.md c 1 >scale.c
expect_output $'1 4 9\nTypeError: map: x must have dtype float32, not int32' \
  cargo run --quiet --manifest-path user/Cargo.toml --bin example ./kernel.so

# Shipped alone, with a kernel whose run path leads to another runtime.
cargo build --quiet --manifest-path user/Cargo.toml
mkdir shipped
mv target/debug/{page1,one_runtime,libkernel.so} shipped
rm -r target home
cd shipped
cc -shared -fPIC -I"$PREFIX/include" ../scale.c -o scale.so "${LINK[@]}"
expect_output "[2.0, 4.0, 6.0]" env -i ./page1
expect_output "/memfd:libtvm_ffi.so (deleted)" env -i ./one_runtime
ln -s "$LIBRARY" preloaded.so
expect_output "$(realpath "$LIBRARY")" env -i LD_PRELOAD=./preloaded.so ./one_runtime

# The kernel in Rust: on Tenon, and on upstream's library through upstream's headers.
mv libkernel.so scale.so
expect_output "[2.0, 4.0, 6.0]" ./page1
c++ -std=c++17 "${STRICT[@]}" -isystem "$UPSTREAM_WHEEL/include" -o upstream_host \
  "$SOURCE/ctests/languages/rust/upstream_host.cc" -L"$UPSTREAM_WHEEL/lib" -ltvm_ffi
LD_LIBRARY_PATH="$UPSTREAM_WHEEL/lib" ./upstream_host stock
LD_LIBRARY_PATH="$PREFIX_LIB" ./upstream_host tenon
