# TENON_TRACE gives JSON that Python's reader accepts, whatever becomes of the program.
source "$SOURCE/ctests/observe/observe.bash"

# spans FILE: one line a span, indented by how deep it is nested on its thread.
spans() { python3 "$SOURCE/ctests/observe/spans.py" "$1"; }

TENON_TRACE=run.json exits 0 host callback refuse odd_name
expect_output 'apply
  <callback>
    scale: float32[4] float32[4]
refuse: KeyError: no "key"\nhere
../"odd"\n\ufffd
  last' spans run.json
(($(stat -c %s run.json) < 2000)) || fail "the padding was left"

TENON_TRACE=run.json exits 0 host graph
spans run.json | cut -d: -f1 >names
expect_output 'allocate
allocate
launch graph
  graph step
    fill
  graph step
    scale
  graph step
    copy
wait' cat names

TENON_TRACE=run.json exits 137 host scale crash
expect_output 'scale: float32[4] float32[4]
crash_if (unfinished): float32[1]' spans run.json

TENON_TRACE=run.json exits 0 host threads
spans run.json >all
has all last 40000
has all unfinished 0

# This adds 15 MB to the file.
growth="$(TENON_TRACE=run.json host memory)"
((growth < 4096)) || fail "memory grew by $growth KiB"

# A child leaves its parent's file alone, whether or not it runs another program.
for scene in child spawn; do
  TENON_TRACE=run.json exits 0 host scale "$scene" scale
  spans run.json >parent
  has parent scale 2
  spans run.*.json >own
  has own refuse
  rm run.*.json
done

TENON_TRACE=run.json exits 0 with_small_files 100 host threads
has out 'the trace ends here'
spans run.json >all
has all 'apply (unfinished)'

# The same spans reach a profiler's library, found as each vendor's is.
cc "${STRICT[@]}" -shared -fPIC "$SOURCE/ctests/observe/programs/profiler.c" -o profiler.so
ranges='push apply,push <callback>,push scale,pop,pop,pop,'
NVTX_INJECTION64_PATH=./profiler.so TENON_TRACE=/dev/null expect_output "$ranges" host callback
LD_PRELOAD=./profiler.so TENON_TRACE=run.json expect_output "$ranges" host callback
