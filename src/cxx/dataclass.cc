// Upstream's C++ exports for deep copy, repr, and recursive hash and comparison.
#include "bridge.h"

namespace tvm::ffi {

TENON_EXPORT Any DeepCopy(const Any& value) { return tenon::forward("ffi.DeepCopy", value); }

// Callers expect a String, which is returned as an Any is.
TENON_EXPORT Any ReprPrint(const Any& value) { return tenon::forward("ffi.ReprPrint", value); }

TENON_EXPORT int64_t RecursiveHash(const Any& value) {
  return tenon::forward("ffi.RecursiveHash", value).value.integer;
}

TENON_EXPORT bool RecursiveEq(const Any& left, const Any& right) {
  return tenon::forward("ffi.RecursiveEq", left, right).value.integer;
}

TENON_EXPORT bool RecursiveLt(const Any& left, const Any& right) {
  return tenon::forward("ffi.RecursiveLt", left, right).value.integer;
}

TENON_EXPORT bool RecursiveLe(const Any& left, const Any& right) {
  return tenon::forward("ffi.RecursiveLe", left, right).value.integer;
}

TENON_EXPORT bool RecursiveGt(const Any& left, const Any& right) {
  return tenon::forward("ffi.RecursiveGt", left, right).value.integer;
}

TENON_EXPORT bool RecursiveGe(const Any& left, const Any& right) {
  return tenon::forward("ffi.RecursiveGe", left, right).value.integer;
}

}  // namespace tvm::ffi
