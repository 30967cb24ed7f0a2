# The Go example is formatted. The suite `manual` runs it, and the other languages' examples.
source "$SOURCE/ctests/script.sh"
need gofmt
[ -z "$(gofmt -l "$SOURCE/examples/languages/host.go")" ] || fail "host.go needs gofmt"
