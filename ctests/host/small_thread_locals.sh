# The release library's thread-locals fit the space in which glibc reaches them most quickly.
source "$SOURCE/ctests/script.sh"
need readelf

[[ "$LIBRARY" == */release/* ]] || { echo "skipped: not a release build" && exit 77; }
size="$(readelf -lW "$LIBRARY" | awk '$1 == "TLS" { print $6 }')"
((size > 0 && size <= 512)) || fail "the thread-locals take $((size)) bytes; box a large one"
