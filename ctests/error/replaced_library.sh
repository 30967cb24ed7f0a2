# A backtrace names the code that ran, whatever has become of the library's file.
source "$SOURCE/ctests/script.sh"

cat >kernel.c <<'C'
#include <tenon/tenon.h>
__attribute__((noinline)) static int NAME(void) { return TenonErrorRaise("ValueError", "no"); }
int exported_entry(void) { return 2 * NAME(); }
C
cat >host.c <<'C'
#include <dlfcn.h>
#include <tenon/tenon.h>
int main(int count, char **args) {
  void *library = dlopen("./live.so", RTLD_NOW);
  if (count != 2 || !library || system(args[1])) return 1;
  ((int (*)(void))dlsym(library, "exported_entry"))();
  TenonErrorPrint(stdout);
}
C
cc -g "${STRICT[@]}" -I"$SOURCE/include" host.c "${LINK[@]}" -ldl -o host

for style in gnu sysv; do
  for name in old new; do
    cc -g -shared -fPIC "${STRICT[@]}" -I"$SOURCE/include" "-Wl,--hash-style=$style" \
      -DNAME="${name}_helper" kernel.c -o "$name.so"
  done

  cp old.so live.so
  trace="$(./host 'cp new.so next && mv next live.so')"
  [[ "$trace" == *"in exported_entry"* && "$trace" != *_helper* ]] || fail "replaced: $trace"

  cp old.so live.so
  trace="$(./host 'mv live.so "set aside.so" && cp new.so live.so')"
  [[ "$trace" == *'kernel.c", line 2, in old_helper'* ]] || fail "renamed: $trace"
done
