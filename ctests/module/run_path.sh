# A library that only the loader's own search finds is loaded afresh once it is rebuilt, and a
# library loaded by a relative path keeps its backtraces after the host changes its folder.
source "$SOURCE/ctests/script.sh"

flags=("${STRICT[@]}" -g -D_GNU_SOURCE -I"$SOURCE/include" -I"$SOURCE/ctests")
mkdir found
cc "${flags[@]}" -shared -fPIC "$SOURCE/ctests/module/kernels/version_1.c" -o found/libkernel.so
cc "${flags[@]}" -shared -fPIC "$SOURCE/ctests/module/kernels/version_2.c" -o rebuilt.so
cc "${flags[@]}" -shared -fPIC "$SOURCE/ctests/module/kernels/basic.c" -o relative.so
cat >host.c <<'END'
#include <unistd.h>

#include "module/modules.h"

int main(void) {
  TVMFFIAny none = TenonAnyNone(), result;
  CHECK(ask(load("libkernel.so"), "version", none) == 1);
  CHECK(!rename("rebuilt.so", "found/libkernel.so"));
  CHECK(ask(load("libkernel.so"), "version", none) == 2);

  TVMFFIAny module = load("./relative.so");
  CHECK(!chdir("/") && call_in(module, "twice", none, &result) == -1);
  CHECK(bytes_contain(TVMFFIErrorGetCellPtr(TenonErrorTake())->backtrace, "__tvm_ffi_twice"));
  return 0;
}
END
cc "${flags[@]}" host.c "${LINK[@]}" -Wl,--disable-new-dtags,-rpath,"$PWD/found"
./a.out
