source "$SOURCE/ctests/languages/host.bash"
need go gofmt
[ -z "$(gofmt -l host.go)" ] || fail "host.go needs gofmt"
export GOCACHE="$BUILD/go-cache" GOPATH="$WORK/go"
CPATH="$PREFIX/include" go build -o host host.go
check_host ./host
