# A program that gains privileges when it starts takes no setting from its environment.
source "$SOURCE/ctests/observe/observe.bash"

cp "$BUILD/ctests/observe/observe.programs.host" "$(command -v id)" .
if ! chgrp 65534 id observe.programs.host || ! chmod g+s ./* || [ "$(./id -g)" = "$(id -g)" ]; then
  echo "skipped: a set-gid program cannot be made here" && exit 77
fi
TENON_LOG=stderr TENON_CHECK=nan TENON_TRACE=made TENON_DUMP=made \
  exits 0 ./observe.programs.host nan_made
if [ -s out ] || [ -e made ]; then fail "the variables were obeyed"; fi
