// The C++ exports, called as upstream's header declares them, with answers measured on upstream.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/extra/dataclass.h>

#include "check.h"

using namespace tvm::ffi;

int main() {
  Any small = Array<Any>{1, 2}, large = Array<Any>{1, 3}, copy = DeepCopy(small);
  CHECK(!copy.same_as(small) && RecursiveEq(copy, small) && !RecursiveEq(small, large));
  CHECK(RecursiveLt(small, large) && !RecursiveLt(small, copy));
  CHECK(RecursiveLe(small, copy) && !RecursiveLe(large, small));
  CHECK(RecursiveGt(large, small) && !RecursiveGt(small, copy));
  CHECK(RecursiveGe(small, copy) && !RecursiveGe(small, large));
  CHECK(RecursiveHash(small) == 0x272ea68de7aee940);
  CHECK(RecursiveHash(Map<Any, Any>{{3, 4}, {1, 2}}) == 0x789971d5802c1fa8);
  CHECK(ReprPrint(Array<Any>{1e-5, "\xc3\xa9\xff", nullptr}) == R"((1e-05, "\u00e9\xff", None))");

  // For compatibility, bytes above 127 come first.
  CHECK(RecursiveLt(String("\xc3\xa9"), String("z")));

  bool threw = false;
  try {
    RecursiveLt(1, 1.0);
  } catch (const Error& error) {
    threw = error.kind() == "TypeError";
  }
  CHECK(threw);
  return 0;
}
