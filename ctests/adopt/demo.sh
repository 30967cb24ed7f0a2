# scripts/demo, whose programs check their own numbers.
source "$SOURCE/ctests/script.sh"

TENON_LIBRARY="$LIBRARY" "$SOURCE/scripts/demo" >output 2>errors || fail "$(cat output errors)"
[ ! -s errors ] || fail "$(cat errors)"
for line in "the numbers are right" "the kernel saw the host's stream" \
  "TypeError: rms_norm: weight must be a tensor, float32[n], not str" \
  "C. The sum after 100 launches of one graph: 100 200 300 400"; do
  grep -qxF "$line" output || fail "no line \"$line\" in:"$'\n'"$(cat output)"
done
