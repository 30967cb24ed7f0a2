source "$SOURCE/ctests/languages/host.bash"
cd rust
CARGO_TARGET_DIR="$WORK/target" check_host cargo run --quiet --locked --
