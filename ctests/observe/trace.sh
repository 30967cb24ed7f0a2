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
expect_output True python3 -c 'import json, time
print(abs(json.load(open("run.json"))[1]["ts"] / 1e6 - time.time()) < 600)'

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
    copy' cat names

TENON_TRACE=run.json exits 137 host scale crash
expect_output 'scale: float32[4] float32[4]' spans run.json

# A batch holds under 1,000 of these events.
TENON_TRACE=run.json exits 137 host often crash
(($(spans run.json | wc -l) > 9000)) || fail "more than a batch was lost"

# The program goes on, whatever is done to the file, and no other file is harmed.
TENON_TRACE=run.json exits 0 host scale truncate_trace refuse
expect_output 'refuse: KeyError: no "key"\nhere' spans run.json
TENON_TRACE=run.json exits 0 host scale rewrite_trace scale
expect_output notes cat run.json
expect_output 'scale: float32[4] float32[4]' spans run.*.json
rm run.*.json
TENON_TRACE=run.json exits 0 host scale reuse_descriptors scale
[ ! -s own ] || fail "the trace was written to the program's own file"
expect_output 'scale: float32[4] float32[4]' spans run.*.json
rm run.*.json

TENON_TRACE=run.json exits 0 host threads
spans run.json >all
has all last 40000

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

TENON_TRACE=run.json exits 0 host worker
spans run.*.json >own
has own last 10000
rm run.*.json

# Workers that run one after another, under a launcher that has no Tenon in it, keep a trace each.
# shellcheck disable=SC2016 # The launcher expands it.
TENON_TRACE=run.json exits 0 bash -c '"$0" scale; "$0" refuse; "$0" refuse; true' \
  "$BUILD/ctests/observe/observe.programs.host"
expect_output 'scale: float32[4] float32[4]' spans run.json
for file in run.*.json; do spans "$file"; done >own
has own refuse 2
rm run.*.json

TENON_TRACE=run.json exits 0 with_small_files 100 host threads
has out 'the trace ends here'
spans run.json >all
grep -q last all || fail "the events before the failure were lost"

# The same spans reach a profiler's library, found as each vendor's is.
cc "${STRICT[@]}" -shared -fPIC "$SOURCE/ctests/observe/programs/profiler.c" -o profiler.so
ranges='push apply,push <callback>,push scale,pop,pop,pop,'
NVTX_INJECTION64_PATH=./profiler.so TENON_TRACE=/dev/null expect_output "$ranges" host callback
LD_PRELOAD=./profiler.so TENON_TRACE=run.json expect_output "$ranges" host callback
