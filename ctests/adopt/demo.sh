# scripts/demo, whose programs check their own numbers.
source "$SOURCE/ctests/script.sh"

TENON_LIBRARY="$LIBRARY" "$SOURCE/scripts/demo" >output 2>errors || fail "$(cat output errors)"
[ ! -s errors ] || fail "$(cat errors)"
for line in "the numbers are right" "the kernel saw the host's stream" \
  "TypeError: argument 1 (weight) must be ffi.Tensor, not ffi.String" \
  "C. The sum after 100 launches of one graph: 100 200 300 400"; do
  grep -qxF "$line" output || fail "no line \"$line\" in:"$'\n'"$(cat output)"
done
