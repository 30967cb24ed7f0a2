# TENON_DUMP, and `tenon replay` on what it saves.
source "$SOURCE/ctests/observe/observe.bash"

export SUSPECTS="$PWD/suspects.so"
build_suspects suspects.so
build_suspects near.so -DERROR=1.000001f
build_suspects far.so -DERROR=1.01f

# Each result depends on the strides, offsets, aliasing, alignment and forms of the arguments.
TENON_DUMP=dump exits 0 host scale overlap values refuse
exits 0 tenon replay dump
has out '7 calls: 7 same'
expect_output $'700\n700' stat -c %a dump dump/00000001
exits 0 tenon replay dump/00000002 --device cpu
has out '1 call: 1 same'

# With the variable still set, a replay does not add its own calls to the dump.
TENON_DUMP=dump exits 0 tenon replay dump
expect_output "$(seq -f %08g 7)" ls -A dump

# The stored sample, which an earlier build wrote.
exits 0 tenon replay "$SOURCE/ctests/observe/sample-dump" --library suspects.so
has out '7 calls: 7 same'

exits 0 tenon replay dump --library near.so
exits 1 tenon replay dump --library near.so --rtol 0 --atol 0
exits 1 tenon replay dump --library far.so
has out '00000001 scale: differs: argument #1 is 4.04 at index [0], and was 4.0; 4 elements differ'
exits 0 tenon replay dump --library far.so --rtol 0.05

# A second run adds to the folder. What cannot be saved is named, and no name becomes a path.
TENON_DUMP=dump exits 0 host callback dangling odd_name
exits 0 tenon replay dump
has out '00000008 apply: skipped: argument #0 was not saved: ffi.Function'
has out 'argument #0 was not saved: a tensor, since some of its memory is not mapped'
has out '../"odd"\n\xff: skipped: no global of that name'
has out '12 calls: 9 same, 3 skipped'
exits 1 tenon replay dump/00000008

# Only the calls that fail: by a check, by an error, or by a crash.
TENON_DUMP=failed TENON_DUMP_KEEP=failed TENON_CHECK=nan \
  exits 137 host scale overflow scale refuse scale crash
expect_output "$(printf '%08d\n' 2 4 6)" ls -A failed
has failed/00000002/call.json '"nan":true'
has failed/00000002/call.json '"readonly":false'
exits 1 tenon replay failed/00000002
has out "failed: FloatingPointError: \`scale\` put inf in argument #1, first at index [3]"
build_suspects mended.so -DERROR=0.1f
exits 0 tenon replay failed/00000002 --library mended.so
has out 'ran: it passes the check that the saved call failed'

# A replay shows what no check was on for.
TENON_DUMP=strays exits 0 host declared overrun
exits 1 tenon replay strays
has out "\`store\` wrote to argument #0 \`x\`, which is declared as an input, first at index [2]"
has out "\`store\` wrote outside argument #0, up to 4 bytes (1 element) past its end"

# A build may lack another library's functions, but not those of the library that it stands for.
build_suspects lost.so -D__tvm_ffi_refuse=gone
exits 1 tenon replay dump --library lost.so
has out "lost.so has lost \`refuse\`"
TENON_DUMP=two exits 0 host scale
SUSPECTS="$PWD/near.so" TENON_DUMP=two exits 0 host refuse
exits 0 tenon replay two --library lost.so
has out '2 calls: 1 missing, 1 same'

TENON_DUMP=crashed exits 137 host scale crash
exits 137 tenon replay crashed
has out '00000002 crash_if: '

# Upstream's loader takes a library that imports a function which is nowhere, and so does replay.
echo 'void nowhere(void); void unused(void) { nowhere(); }' >unused.c
build_suspects lazy.so unused.c -Wl,-z,lazy
exits 0 tenon replay dump/00000001 --library lazy.so

# embedding FILE ROOT IMPORT: a build with two modules of these kinds, as TVM lays them out.
embedding() {
  python3 - "$2" "$3" >blob.c <<'EOF'
import struct, sys
sized = lambda data: struct.pack("<Q", len(data)) + data
modules = [sized(kind.encode()) + (b"" if kind == "_lib" else sized(b"")) for kind in sys.argv[1:]]
blob = sized(struct.pack("<6Q", 3, 0, 1, 1, 1, 1) + b"".join(modules))
print("const unsigned char __tvm_ffi__library_bin[] = {", *(f"{byte}," for byte in blob), "};")
EOF
  build_suspects "$1" blob.c
}
# A Relax model's kernels need no virtual machine, but do need the modules that they import.
embedding model.so relax.VMExecutable _lib
exits 0 tenon replay dump/00000001 --library model.so
embedding importer.so _lib unknown
exits 1 tenon replay dump/00000001 --library importer.so
has out 'ffi.Module.load_from_bytes.unknown is not registered'

cp suspects.so $'two\nlines.so'
SUSPECTS="$PWD/"$'two\nlines.so' TENON_DUMP=odd exits 0 host scale
exits 0 tenon replay odd

# refused TEXT COMMAND...: after the command has changed a copy of a call, replay says so.
refused() {
  rm -rf copy && cp -r dump/00000001 copy
  (cd copy && "${@:2}")
  exits 1 tenon replay copy
  has out "$1"
}
flip_last_byte() { truncate -s -1 "$1" && printf '\1' >>"$1"; }
refused 'call.json: the dump is damaged: its checksum is wrong' sed -i 's/"0.5"/"0.6"/' call.json
refused 'result.json: the dump is damaged: it is not JSON' truncate -s 100 result.json
refused 'call.safetensors has the wrong checksum' flip_last_byte call.safetensors
refused 'damaged: result.safetensors: No such file' rm result.safetensors
refused 'the dump has version 2, and this Tenon' sed -i 's/"version":1/"version":2/' call.json
exits 1 tenon replay nowhere
has out 'cannot read nowhere'
mkdir empty
exits 1 tenon replay empty
has out 'holds no saved call'

# At the limit, the oldest calls make room for the newest.
TENON_DUMP=limited TENON_DUMP_LIMIT=400K exits 0 host large large large large large scale
has out 'oldest calls are being deleted'
expect_output $'00000004\n00000005\n00000006' ls -A limited
exits 0 tenon replay limited
has out '3 calls: 3 same'
(($(cat limited/*/* | wc -c) <= 400 * 1024)) || fail "the dump is over its limit"

TENON_DUMP=tiny TENON_DUMP_LIMIT=40K exits 0 host large scale
has out "a call of \`scale\` is not dumped in full"
exits 0 tenon replay tiny
has out '00000001 scale: skipped: its arguments were not saved'
has out '00000002 scale: same'

# An earlier run's calls make room too, but a numbered folder that is no call is the user's.
mkdir limited/00000000 && echo mine >limited/00000000/notes
TENON_DUMP=limited TENON_DUMP_LIMIT=0.4MB exits 137 host large large large crash
expect_output "$(printf '%08d\n' 0 8 9 10)" ls -A limited

# So does what a killed process left unfinished.
mkdir -p earlier/.partial-1-2-3 && chmod 700 earlier
truncate -s 36K earlier/.partial-1-2-3/call.safetensors
TENON_DUMP=earlier TENON_DUMP_LIMIT=40K exits 0 host scale
expect_output 00000001 ls -A earlier

TENON_DUMP=full exits 0 with_small_files 16 host large large scale
has out 'File too large'
expect_output call.json ls -A full/00000001
exits 0 tenon replay full
has out '3 calls: 1 same, 2 skipped'

mv far.so suspects.so
exits 1 tenon replay dump/00000001
has out 'suspects.so has changed since the call was saved'
