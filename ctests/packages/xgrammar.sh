# The example decodes under a JSON schema with the library from xgrammar's wheel.
source "$SOURCE/ctests/packages/packages.bash"

need_wheels xgrammar xgrammar==0.2.9
build_host host "$SOURCE/examples/xgrammar/host.cc"
expect_output '{"wood":"pine","width":42}' ./host "$TOOLS/xgrammar/xgrammar/libxgrammar_bindings.so"
