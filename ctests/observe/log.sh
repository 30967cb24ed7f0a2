# TENON_LOG, and the reading of all the variables, on a program that is not changed for them.
source "$SOURCE/ctests/observe/observe.bash"

exits 0 host scale nan_made
[ ! -s out ] || fail "something was printed with nothing on"

TENON_LOG=stderr exits 0 host scale refuse
opening='^[0-9]+\.[0-9]{6} [0-9]+/[0-9]+ #1 > scale\(float32\[4\] '
opening+='strides \[-2\] cpu:0 at 0x[0-9a-f]+, float32\[4\] compact cpu:0 at 0x[0-9a-f]+, '
opening+='0\.5\) on cpu:0 stream 0x0 in /.*/suspects\.so$'
grep -qE "$opening" out || fail "no opening line in: $(cat out)"
grep -qE '#1 < scale took [0-9.]+ us, returned None$' out || fail "no closing line in: $(cat out)"
has out 'raised KeyError: no "key"\nhere'

# Text stays on its line, and cannot drive a terminal.
TENON_LOG=text.log exits 0 host elsewhere values odd_name
has text.log '"café \"x\"\n\u{1b}[2J"' 3
has text.log '"not \xfe UTF-8"'
has text.log '> ../"odd"\n\xff(1)'
has text.log ' #' "$(wc -l <text.log)"

TENON_LOG=crash.log exits 137 host scale crash
tail -1 crash.log >last
has last '> crash_if('

TENON_LOG=each.%p exits 0 host scale child
logs=(each.*)
[ ${#logs[@]} = 2 ] || fail "a forked child has no log of its own"

TENON_LOG=daemon.log exits 0 host scale detached
has daemon.log refuse 2
TENON_LOG=daemon.log exits 0 host scale reuse_descriptors refuse
has daemon.log refuse 4
[ ! -s own ] || fail "the log was written to the program's own file"

TENON_LOG=stderr TENON_FILTER='ref*' exits 0 host scale refuse
has out ' #' 2

TENON_CHECK=nan exits 1 host nan_made
has out "FloatingPointError: \`reciprocal\` returned inf"

TENON_CHECK=nann TENON_DUMP_LIMIT=lots TENON_LOG=no/log TENON_TRACE=no/trace \
  TENON_DUMP=/dev/null/x exits 0 host scale scale nan_made
has out 'tenon: ' 5
has out "TENON_CHECK is ignored: \`nann\` is not one of bounds, "
TENON_LOG=/dev/full exits 0 host scale scale
has out 'the log ends here, since it cannot be written: No space left'

(umask 022 && TENON_LOG=private.log TENON_TRACE=private.json host scale)
expect_output $'600\n600' stat -c %a private.log private.json

# Silence must not look like a pass.
TENON_CHECK=nan TENON_FILTER='scale recip' exits 0 host scale nan_made
has out "the filter \`recip\` chose no call"
has out 'tenon: '
TENON_CHECK=nan TENON_FILTER='-*' exits 0 host nan_made
has out 'no call was checked'
TENON_CHECK=nan exits 0 host nan_again nan_again
has out "argument #1 of \`scale\` held a NaN or an infinity before the call and still does"
TENON_CHECK=nan TENON_FILTER=scale exits 0 host
[ ! -s out ] || fail "a process with nothing to call said: $(cat out)"

# A value means what a person meant, and makes no file of that name.
mkdir meant home && cd meant
for off in 0 false OFF No none ' ' '""'; do
  TENON_LOG=$off TENON_TRACE=$off TENON_DUMP=$off TENON_CHECK=$off expect_output '' host nan_made
done
for on in 1 true STDERR $'stderr\r' '"stderr"' debug; do
  TENON_LOG=$on exits 0 host scale
  has out '> scale('
done
TENON_LOG=stdout host scale >out
has out '> scale('
for checks in 'NaN, inf' 'sync nan' 1 all; do TENON_CHECK=$checks exits 1 host nan_made; done
TENON_TRACE=1 TENON_DUMP=yes TENON_LOG=log.gz exits 0 host scale
has out 'is ignored' 3
# shellcheck disable=SC2088 # The tilde is for Tenon.
HOME="$WORK/home" TENON_DUMP='~/dump' host scale
[ -e ../home/dump/00000001 ] || fail "the dump is not in HOME"
expect_output out ls -A

# A process that calls nothing makes no file.
TENON_LOG=unused TENON_TRACE=unused TENON_DUMP=unused exits 0 host
[ ! -e unused ] || fail "a file was made for no call"
