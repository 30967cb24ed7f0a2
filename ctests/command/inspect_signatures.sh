# `tenon inspect` shows a library's signatures, and says when one cannot be read.
source "$SOURCE/ctests/command/command.bash"

cc -shared -fPIC -I"$SOURCE/include" "$SOURCE/ctests/signature/kernels/declared.c" -o declared.so
expect_output 'misdeclared(...)
scale(cpu: inout x: float32[...], factor: float = 3.0)
undeclared(...)' tenon inspect declared.so
expect_status 0 "misdeclared: bad signature: expected a dtype" tenon inspect declared.so
expect_json '[f["declared"] is None for f in report["functions"]] == [True, False, True]
  and not report["can_run"]' declared.so
