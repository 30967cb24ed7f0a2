// Upstream's C++ exports for structural equality, hashing and error contexts.
#include "bridge.h"

using tenon::call_packed;
using tenon::view;

namespace tvm::ffi {

// Compilers call the first two for every node that they intern, so the functions are sought once.
class StructuralHash {
 public:
  TENON_EXPORT static uint64_t Hash(const Any& value, bool map_free_vars, bool skip_content);
};

class StructuralEqual {
 public:
  TENON_EXPORT static bool Equal(const Any& a, const Any& b, bool map_free_vars, bool skip_content);
  TENON_EXPORT static ObjectRef GetFirstMismatch(const Any& a, const Any& b, bool map_free_vars,
                                                 bool skip_content);
};

class VisitErrorContext : public ObjectRef {
 public:
  TENON_EXPORT static ObjectRef FindAccessPaths(const ObjectRef& root,
                                                const VisitErrorContext& context,
                                                bool allow_prefix);
};

uint64_t StructuralHash::Hash(const Any& value, bool map_free_vars, bool skip_content) {
  static std::atomic<void*> known;
  void* hash = tenon::builtin_once(known, "ffi.StructuralHash");
  return call_packed(hash, {view(value), view(map_free_vars), view(skip_content)}).value.integer;
}

bool StructuralEqual::Equal(const Any& a, const Any& b, bool map_free_vars, bool skip_content) {
  static std::atomic<void*> known;
  void* equal = tenon::builtin_once(known, "ffi.StructuralEqual");
  Any answer = call_packed(equal, {view(a), view(b), view(map_free_vars), view(skip_content)});
  return answer.value.integer;
}

ObjectRef StructuralEqual::GetFirstMismatch(const Any& a, const Any& b, bool map_free_vars,
                                            bool skip_content) {
  return ObjectRef(
      tenon::forward("ffi.GetFirstStructuralMismatch", a, b, map_free_vars, skip_content));
}

ObjectRef VisitErrorContext::FindAccessPaths(const ObjectRef& root,
                                             const VisitErrorContext& context, bool allow_prefix) {
  if (!root.object) return ObjectRef(tenon::forward("ffi.Array"));
  return ObjectRef(
      tenon::forward("ffi.VisitErrorContext.FindAccessPaths", root, context, allow_prefix));
}

}  // namespace tvm::ffi
