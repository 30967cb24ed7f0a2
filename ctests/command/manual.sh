# Each command in docs/command.md prints what the page shows.
source "$SOURCE/ctests/command/command.bash"

block docs/writing-kernels.md cpp 1 >scale.cc
c++ -std=c++17 -shared -fPIC -I"$PREFIX/include" scale.cc -o scale.so
save_floats in.safetensors x=1,2,3
for n in 1 2; do
  session="$(block docs/command.md console $n)"
  commands="$(sed -n 's/^\$ //p' <<<"$session")"
  [ -n "$commands" ] || fail "the page has no block $n"
  expect_output "$(grep -v '^\$ ' <<<"$session")" bash -ec "exec 2>&1; $commands"
done
