// A visitor or a mutator may be a C++ local variable, whose header is all zeros.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/dict.h>
#include <tvm/ffi/container/list.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/extra/structural_mutate.h>
#include <tvm/ffi/extra/structural_visit.h>

#include "check.h"

using namespace tvm::ffi;

struct Adder : StructuralVisitorObj {
  int64_t total = 0;

  Adder() : StructuralVisitorObj(&TABLE) {}
  static TVMFFIAny add(StructuralVisitorObj *self, AnyView value) noexcept {
    static_cast<Adder *>(self)->total += value.cast<int64_t>();
    return TVMFFIAny{};
  }
  static constexpr StructuralVisitorVTable TABLE{add};
};

struct Doubler : StructuralMutatorObj {
  Doubler() : StructuralMutatorObj(&TABLE) {}
  static TVMFFIAny twice(StructuralMutatorObj *, AnyView value) noexcept {
    return AnyView(2 * value.cast<int64_t>()).CopyToTVMFFIAny();
  }
  static constexpr StructuralMutatorVTable TABLE{twice, twice, nullptr, nullptr};
};

static int64_t sum(AnyView container) {
  Adder adder;
  CHECK(!adder.DefaultVisitExpected(container).is_err());
  return adder.total;
}

int main() {
  Any containers[] = {Array<Any>{1, 2}, List<Any>{1, 2}, Map<String, Any>{{"a", 1}, {"b", 2}},
                      Dict<String, Any>{{"a", 1}, {"b", 2}}};
  for (const Any &container : containers) {
    Doubler doubler;
    auto doubled = doubler.DefaultMutateExpected(container);
    CHECK(!doubled.is_err());
    CHECK(sum(Any(doubled.value())) == 6 && sum(container) == 3);
  }
}
