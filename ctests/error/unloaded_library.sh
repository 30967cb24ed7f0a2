# A host closes a library and opens another, which lands at the same addresses with other frames.
source "$SOURCE/ctests/script.sh"

cat >kernel.c <<'C'
#include <tenon/tenon.h>
__attribute__((noinline)) static int NAME(void) {
  volatile char frame[SIZE];
  frame[0] = 1;
  TVMFFIErrorSetRaisedFromCStr("ValueError", "no");
  return -frame[0];
}
int fail(void) { return 2 * NAME(); }
C
cat >host.c <<'C'
#include <dlfcn.h>
#include <tenon/tenon.h>
int main(int count, char **paths) {
  for (int i = 1; i < count; ++i) {
    /* Varies which of its freed records the loader uses again. */
    if (i % 3) dlclose(dlopen(paths[i], RTLD_NOW));
    void *library = dlopen(paths[i], RTLD_NOW);
    ((int (*)(void))dlsym(library, "fail"))();
    TenonErrorPrint(stdout);
    dlclose(library);
  }
}
C
cc -g "${STRICT[@]}" -I"$SOURCE/include" host.c "${LINK[@]}" -ldl -o host

for id in sha1 none; do
  flags=(-O1 -g -shared -fPIC "${STRICT[@]}" -I"$SOURCE/include" "-Wl,--build-id=$id" kernel.c)
  cc "${flags[@]}" -DNAME=small -DSIZE=256 -o a.so
  cc "${flags[@]}" -DNAME=large -DSIZE=65536 -o b.so
  read -ra libraries <<<"$(printf "./a.so ./b.so %.0s" {1..30})"
  ./host "${libraries[@]}" >traces
  [ "$(grep -c 'in main$' traces)" = 60 ] || fail "a trace was cut short:"$'\n'"$(cat traces)"
  # Only a build id tells the two files' names apart.
  [ "$id" = none ] || [ "$(grep -c 'in small$' traces)" = 30 ] || fail "stale names: $(cat traces)"
done
