# Large debug information is parsed once for all threads, and is left out if it may not fit.
source "$SOURCE/ctests/script.sh"

# Assembly, since a compiler would be slow to write so many rows of a line table.
cat >rows.s <<'ASM'
.macro row
.loc 1 \@
nop
.endm
.rept 600000
row
.endr
ASM
cat >kernel.c <<'C'
#include <tenon/tenon.h>
void rows(void) { __asm__(".include \"rows.s\""); }
int exported_entry(void) { return 2 * TenonErrorRaise("ValueError", "no"); }
C
cat >host.c <<'C'
#include <pthread.h>
#include <sys/resource.h>
#include <tenon/tenon.h>
#include <unistd.h>
int exported_entry(void);
static pthread_barrier_t together;
static void *fail(void *unused) {
  pthread_barrier_wait(&together);
  exported_entry();
  /* Only what upstream's library has too. */
  TVMFFIErrorCell *error = TVMFFIErrorGetCellPtr(TenonErrorTake());
  fprintf(stderr, "%.*s%.*s: %.*s\n", (int)error->backtrace.size, error->backtrace.data,
          (int)error->kind.size, error->kind.data, (int)error->message.size, error->message.data);
  return unused;
}
/* host THREADS [SPARE_MIB]: prints its peak memory in KiB. */
int main(int count, char **args) {
  pthread_t threads[16];
  long thread_count = atol(args[1]), pages;
  if (count > 2) {
    if (fscanf(fopen("/proc/self/statm", "r"), "%ld", &pages) != 1) return 1;
    rlim_t cap = pages * sysconf(_SC_PAGESIZE) + (atol(args[2]) << 20);
    setrlimit(RLIMIT_AS, &(struct rlimit){cap, cap});
  }
  pthread_barrier_init(&together, NULL, thread_count);
  for (int i = 1; i < thread_count; ++i) pthread_create(&threads[i], NULL, fail, NULL);
  fail(NULL);
  for (int i = 1; i < thread_count; ++i) pthread_join(threads[i], NULL);
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  printf("%ld\n", usage.ru_maxrss);
}
C
cc -g -shared -fPIC "${STRICT[@]}" -I"$SOURCE/include" kernel.c -o large.so
cc "${STRICT[@]}" -I"$SOURCE/include" host.c "$WORK/large.so" "${LINK[@]}" -pthread -o host

alone="$(./host 1 2>traces)"
together="$(./host 16 2>traces)"
[ "$(grep -c 'kernel.c", line 3, in exported_entry' traces)" = 16 ] || fail "$(cat traces)"
((together < 2 * alone)) || fail "16 threads took $together KiB, and one took $alone"

for spare in 1 6 12 24; do
  ./host 1 "$spare" >/dev/null 2>traces || fail "with $spare MiB to spare: $(cat traces)"
  grep -q 'ValueError: no' traces || fail "with $spare MiB to spare: $(cat traces)"
done
grep -q 'in exported_entry' traces || fail "an exported name needs no file: $(cat traces)"

# Over 70 MB of a compiler's own debug information, in many units.
cat >unit.cc <<'CC'
#include <regex>
__attribute__((used)) static bool matches(const char *text) {
  return std::regex_match(text, std::regex(text));
}
CC
c++ -g -fPIC -c "${STRICT[@]}" unit.cc
cc -g -fPIC -c "${STRICT[@]}" -I"$SOURCE/include" kernel.c
mapfile -t units < <(printf 'unit.o\n%.0s' {1..150})
c++ -shared kernel.o "${units[@]}" -o large.so
(($(stat -c %s large.so) > 70000000)) || fail "the library has only $(stat -c %s large.so) bytes"

ours="$(./host 16 2>traces)"
[ "$(grep -c 'kernel.c", line 3, in exported_entry' traces)" = 16 ] || fail "$(cat traces)"
cc "${STRICT[@]}" -I"$SOURCE/include" host.c "$WORK/large.so" -L"$UPSTREAM_WHEEL/lib" -ltvm_ffi \
  -pthread -o upstream_host
theirs="$(LD_LIBRARY_PATH="$UPSTREAM_WHEEL/lib" ./upstream_host 16 2>traces)"
echo "16 first errors peak at $ours KiB, and at $theirs KiB on upstream"
((ours < 2 * theirs)) || fail "that is more than twice upstream's memory"
