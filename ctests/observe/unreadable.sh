# A tensor whose memory cannot be read does not crash a program that would have run without checks.
source "$SOURCE/ctests/observe/observe.bash"

python3 -c 'import mmap; MADV_POPULATE_READ = 22; mmap.mmap(-1, 1).madvise(MADV_POPULATE_READ)' ||
  { echo "skipped: Linux before 5.14 cannot tell whether memory is readable" && exit 77; }

for scene in dangling reserved freed_by_the_call; do
  TENON_CHECK=nan exits 0 host "$scene"
  has out 'is not checked: some of its memory cannot be read'
done

TENON_DUMP=dump exits 0 host reserved freed_by_the_call scale
exits 0 tenon replay dump
has out 'argument #0 was not saved: a tensor, since some of its memory cannot be read'
