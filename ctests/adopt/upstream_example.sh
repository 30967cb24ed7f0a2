# Upstream's own C host and kernel compile unchanged against include/compat, and run.
source "$SOURCE/ctests/script.sh"

example="$UPSTREAM_SDIST/examples/stable_c_abi/src"
includes=(-I"$SOURCE/include" -I"$SOURCE/include/compat")
mkdir build
cc "${includes[@]}" -shared -fPIC "$example/add_one_cpu.c" -o build/add_one_cpu.so
cc "${includes[@]}" "$example/load.c" -o load "${LINK[@]}"
expect_output "[ 2.000000 3.000000 4.000000 5.000000 6.000000 ]" ./load
