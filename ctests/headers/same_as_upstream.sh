# Every prototype, constant, size and offset in upstream's C headers is the same in ours.
source "$SOURCE/ctests/script.sh"

python3 "$SOURCE/ctests/headers/write_probe.py" "$UPSTREAM_WHEEL/include" >probe.c
for language in c c++; do
  cc "-x$language" -I"$UPSTREAM_WHEEL/include" probe.c -o theirs
  cc "-x$language" "${STRICT[@]}" -I"$SOURCE/include/compat" probe.c -o ours
  diff <(./theirs) <(./ours)
done
[ "$(./ours | wc -l)" -gt 200 ] || fail "the probe found too little to compare"
[ "$(grep -c '^TVM_FFI_DLL' probe.c)" -eq 50 ] || fail "the probe did not find 50 functions"
