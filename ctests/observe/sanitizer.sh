# AddressSanitizer sees a replayed kernel's stray access, though a guard lies there.
source "$SOURCE/ctests/observe/observe.bash"

runtime="$(cc -print-file-name=libasan.so)"
sanitized() { LD_PRELOAD="$runtime" ASAN_OPTIONS=detect_leaks=0 tenon "$@"; }
if [ ! -e "$runtime" ] || ! sanitized --version >/dev/null; then
  echo "skipped: AddressSanitizer does not run here" && exit 77
fi
build_suspects sanitized.so -fsanitize=address

TENON_DUMP=dump host scale overrun overread
exits 0 sanitized replay dump/00000001 --library sanitized.so
exits 1 sanitized replay dump/00000002 --library sanitized.so
has out 'WRITE of size 4'
exits 1 sanitized replay dump/00000003 --library sanitized.so
has out 'READ of size 4'
