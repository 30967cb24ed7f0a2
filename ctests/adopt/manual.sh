# The programs in the README and the manual compile as printed, and do what the text says.
source "$SOURCE/ctests/script.sh"

flags=("${STRICT[@]}" -I"$SOURCE/include")

mkdir -p build/demo
cc "${flags[@]}" -shared -fPIC "$SOURCE/examples/rms_norm/kernel.c" -o build/demo/rms_norm.so -lm
block README.md c >main.c
cc "${flags[@]}" main.c "${LINK[@]}"
expect_output "0.4 0.8 0.8 1.6" ./a.out

block docs/calling-kernels.md c >host.c
block docs/calling-kernels.md cpp >host.cc
block docs/writing-kernels.md c >scale.c
block docs/writing-kernels.md cpp >scale.cc
cc "${flags[@]}" host.c -o c_host "${LINK[@]}"
c++ -std=c++17 "${flags[@]}" host.cc -o cxx_host "${LINK[@]}"
for build in "cc scale.c" "c++ -std=c++17 scale.cc"; do
  $build "${flags[@]}" -O2 -shared -fPIC -o scale.so
  expect_output "2 4 6" ./c_host
  expect_output "2 4 6" ./cxx_host
  ! nm -D --undefined-only scale.so | grep Tenon || fail "the kernel would not run on upstream"
done
