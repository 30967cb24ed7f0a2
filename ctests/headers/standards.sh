# Each header compiles alone, with no warning, in each language that we promise.
source "$SOURCE/ctests/script.sh"

flags=("${STRICT[@]}" -pedantic -Wshadow -Wcast-qual -Wconversion -Wundef -fsyntax-only)
for header in "$SOURCE"/include/tenon/*.h "$SOURCE"/include/compat/{*,*/*,*/*/*}/*.h; do
  [ -f "$header" ] || continue
  printf '#include "%s"\nint main(void) { return 0; }\n' "$header" >alone.c
  cc -std=c99 -Wstrict-prototypes "${flags[@]}" alone.c
done

printf '#include <tenon/tenon.h>\nTENON_KERNEL(f) { return 0; }\n' >all.c
printf '#include <tenon/tenon.hpp>\nTENON_EXPORT(f, [](int x) { return x; });\n' >all.cc
for compiler in cc $(command -v clang || true); do
  for standard in c99 c11; do
    "$compiler" "-std=$standard" "${flags[@]}" -I"$SOURCE/include" all.c
  done
  "$compiler" -std=c++17 "${flags[@]}" -I"$SOURCE/include" all.cc
done

if cc -std=c++14 -I"$SOURCE/include" -fsyntax-only all.cc 2>errors; then fail "C++14 was accepted"; fi
grep -m1 'error' errors | grep -q 'need C++17' || fail "$(cat errors)"
