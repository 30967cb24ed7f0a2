# `tenon summary`, on traces whose times are known and on real ones.
source "$SOURCE/ctests/observe/observe.bash"

span() { printf '{"name":"%s","cat":"%s","ph":"X","ts":1,"dur":%s%s}' "$1" "$2" "$3" "${4:-}"; }
inside=',"args":{"nested":true}'
echo "[$(span add call 100 "$inside"),$(span add call 300 "$inside"),$(span step call 1000),
  $(span wait device 5000)]" >rank0.json
echo "[$(span add call 200),$(span add gpu 2500000),$(span 'a\u001b' call 0.5)]" >rank1.json

table='   calls    host total       mean   share  function
       1       1.00 ms    1.00 ms  100.0%  step
       2     400.00 us  200.00 us   40.0%  add'
expect_output "$table" tenon summary rank0.json
expect_output \
  '   calls    host total       mean   share     calls  device total       mean   share  function
       3     600.00 us  200.00 us   50.0%         1        2.50 s     2.50 s  100.0%  add
       1       1.00 ms    1.00 ms   83.3%         -             -          -       -  step
       1       0.50 us    0.50 us    0.0%         -             -          -       -  a\u{1b}' \
  tenon summary rank0.json rank1.json
tenon summary --json rank0.json >rows
has rows '{"function":"add","host":{"calls":2,"total_us":400.0,"mean_us":200.0,"share":0.4},"dev'

# As an editor or another tool saves it.
python3 - <<'PYTHON'
import json
events = json.load(open("rank0.json")) + [{"cat": "cpu_op", "pid": "Spans", "name": "x", "dur": 9}]
text = json.dumps({"schemaVersion": 1, "traceEvents": events}, indent=2)
open("saved.json", "w", encoding="utf-8-sig", newline="\r\n").write(text)
PYTHON
expect_output "$table" tenon summary saved.json

# Larger than the reader's buffer, and cut at many places in an event.
TENON_TRACE=run.json host threads
tenon summary --json run.json >rows
has rows '"function":"last","host":{"calls":40000,'
TENON_TRACE=short.json host scale scale
for ((size = $(stat -c %s short.json) - 4; size > $(head -2 short.json | wc -c); size -= 7)); do
  head -c "$size" short.json >cut.json
  exits 0 tenon summary --json cut.json
  has out 'cut.json is cut short'
  has out '"calls":1,'
done

# refused TEXT COMMAND...: what the command prints is no trace.
refused() {
  "${@:2}" >bad.json
  exits 1 tenon summary rank0.json bad.json
  has out "cannot read the trace bad.json: $1"
}
refused 'it is empty' true
refused 'it is compressed' gzip -c rank0.json
refused 'it is not trace-event JSON' echo '{"a": [1]}'
refused 'it has several traces' cat rank0.json rank0.json
refused 'event 2 is malformed' echo '[{}, {"dur": "long"}, {}]'
exits 1 tenon summary nowhere.json
has out 'No such file'
