# Files that the safetensors package saves load in Tenon, and the other way round.
source "$SOURCE/ctests/packages/packages.bash"

build_host resave "$HERE/hosts/resave.c"
with_safetensors "$HERE/exchange_weights.py" ./resave
