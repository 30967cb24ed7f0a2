# A new project takes the crate from a git URL, and runs docs/rust.md's programs and the example.
source "$SOURCE/ctests/languages/host.bash"
need git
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

# new_project NAME N: a package whose manifest ends with the page's Nth block of TOML.
new_project() {
  mkdir -p "$1/src"
  printf '[package]\nname = "%s"\nedition = "2024"\n' "$1" >"$1/Cargo.toml"
  block docs/rust.md toml "$2" | sed "s|URL|file://${WORK// /%20}/origin|" >>"$1/Cargo.toml"
}

new_project kernel 2
block docs/rust.md rust 4 >kernel/src/lib.rs
cat "$SOURCE/ctests/languages/rust/more_kernels.rs" >>kernel/src/lib.rs
cargo build --quiet --manifest-path kernel/Cargo.toml
[ -z "$(find target -name libtvm_ffi.so)" ] || fail "a kernel library built the runtime"
! nm -D target/debug/libkernel.so | grep -E 'TVMFFI|Tenon' || fail "a kernel library links it"

new_project user 1
mkdir user/src/bin
cp rust/src/main.rs user/src/bin/example.rs
cp "$SOURCE/ctests/languages/rust/one_runtime.rs" user/src/bin
for n in 1 2 3; do block docs/rust.md rust $n >"user/src/bin/page$n.rs"; done
block docs/writing-kernels.md c 1 >scale.c
cc -shared -fPIC -I"$PREFIX/include" scale.c -o scale.so
run() { cargo run --quiet --manifest-path user/Cargo.toml --bin "$@"; }
for n in 1 2 3; do expect_output "$(block docs/rust.md text $n)" run page$n; done
expect_output "$HOST_OUTPUT" run example ./kernel.so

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
