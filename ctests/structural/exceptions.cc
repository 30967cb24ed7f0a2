// With upstream's headers: exceptions from hooks and tables become errors, errors leave the C++
// exports as exceptions, and a caller's own engine is as safe in Tenon's containers as Tenon's is.
#include <tvm/ffi/container/list.h>
#include <tvm/ffi/extra/structural_key.h>
#include <tvm/ffi/extra/structural_visit.h>
#include <tvm/ffi/reflection/registry.h>

#include <stdexcept>

#include "check.h"

using namespace tvm::ffi;

namespace {

struct Thrower : Object {
  static constexpr auto _type_s_eq_hash_kind = kTVMFFISEqHashKindTreeNode;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("test.Thrower", Thrower, Object);
};

TVMFFIAny throw_standard(void*, TVMFFIAny) { throw std::runtime_error("thrown by a hook"); }
TVMFFIAny throw_number(void*, TVMFFIAny) { throw 42; }

struct ThrowingVisitor : StructuralVisitorObj {
  static inline void* const table[] = {reinterpret_cast<void*>(throw_standard)};
  ThrowingVisitor()
      : StructuralVisitorObj(reinterpret_cast<const StructuralVisitorVTable*>(table)) {}
};

template <typename Body>
void check_throws(const char* kind, const char* phrase, Body body) {
  try {
    body();
  } catch (const Error& error) {
    CHECK(error.kind() == kind && error.message().find(phrase) != std::string::npos);
    return;
  }
  CHECK(!"an exception");
}

}  // namespace

int main() {
  reflection::ObjectDef<Thrower>();
  reflection::TypeAttrDef<Thrower>()
      .attr("__s_visit__", reinterpret_cast<void*>(throw_standard))
      .attr("__s_mutate__", reinterpret_cast<void*>(throw_number))
      .def("__s_hash__", [](AnyView, AnyView, AnyView) { TVM_FFI_THROW(KeyError) << "no hash"; })
      .def("__s_equal__", [](AnyView, AnyView, AnyView) { throw std::logic_error("no answer"); });
  Array<Any> root{List<Any>{ObjectRef(make_object<Thrower>())}}, none;
  auto global = [](const char* name) { return Function::GetGlobalRequired(name); };

  check_throws("KeyError", "no hash", [&] { StructuralHash::Hash(root); });
  check_throws("KeyError", "no hash", [&] { StructuralKey{root}; });
  check_throws("InternalError", "no answer", [&] { StructuralEqual::Equal(root, root); });
  check_throws("InternalError", "answer", [&] { StructuralEqual::GetFirstMismatch(root, root); });
  check_throws("InternalError", "by a hook", [&] { global("ffi.StructuralVisit")(root, none); });
  check_throws("InternalError", "unknown", [&] { global("ffi.StructuralMutate")(root, none); });
  StructuralVisitor visitor(make_object<ThrowingVisitor>());
  for (auto name : {"ffi.StructuralVisitorVisit", "ffi.StructuralVisitorDefaultVisit"}) {
    check_throws("InternalError", "by a hook", [&] { global(name)(visitor, root); });
  }
  CHECK(root.use_count() == 1);

  List<Any> ring;
  ring.push_back(ring);
  check_throws("ValueError", "cyclic reference", [&] {
    StructuralWalk<WalkOrder::kPreOrder>(
        ring, [](int64_t) -> Expected<WalkResult> { return WalkResult::Advance(); });
  });
  ring.clear();

  VisitErrorContext context(make_object<VisitErrorContextObj>());
  CHECK(VisitErrorContext::FindAccessPaths(ObjectRef(), context).empty());
  return 0;
}
