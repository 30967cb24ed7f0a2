# The C++ example builds against a moved prefix, and tenon::compat serves code written for upstream.
source "$SOURCE/ctests/script.sh"
install_tenon
! grep -rlF -e "$SOURCE" -e "$WORK" "$PREFIX_LIB"/{cmake,pkgconfig} || fail "those hold fixed paths"

cp -r "$SOURCE/examples/cpp" project
cp "$UPSTREAM_SDIST/examples/stable_c_abi/src/load.c" project
cat >>project/CMakeLists.txt <<'CMAKE'
find_package(tenon CONFIG REQUIRED)
target_compile_options(host PRIVATE -Wall -Wextra -Werror)
target_compile_options(kernel PRIVATE -Wall -Wextra -Werror)
enable_language(C)
add_executable(load load.c)
target_link_libraries(load PRIVATE tenon::compat)
CMAKE
cmake -S project -B build -G Ninja -DCMAKE_PREFIX_PATH="$PREFIX"
cmake --build build -j 1
expect_output "hello, Tenon
1 4 9
TypeError: map: x must be a tensor, float32[...], not int" build/host build/kernel.so
