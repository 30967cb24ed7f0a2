// Built on upstream's headers. Like xgrammar's library, it registers most of what it has at load.
#define TVM_FFI_DLL_EXPORT_INCLUDE_METADATA 1
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/reflection/registry.h>

#include <cstdio>

using namespace tvm::ffi;

struct Counter : Object {
  explicit Counter(int64_t start) : count(start) {}
  int64_t count;
  String name;
  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("demo.Counter", Counter, Object);
};

static Optional<String> look(Map<String, Array<double>>, TypedFunction<bool(int)>) { return {}; }

TVM_FFI_DLL_EXPORT_TYPED_FUNC(find, look);
TVM_FFI_DLL_EXPORT_TYPED_FUNC_DOC(find, "\n  Finds a key.\n\n    Or \x1b[2Jnot.\n");

TVM_FFI_STATIC_INIT_BLOCK() {
  std::puts("noise from an initialiser");
  reflection::ObjectDef<Counter>()
      .def_rw("count", &Counter::count, "So far.")
      .def_ro("name", &Counter::name)
      .def_static("limit", [] { return 9; }, "The most.")
      .def("add", [](Counter *self, int64_t n) { return self->count += n; });
  reflection::GlobalDef().def("demo.square", [](double x) { return x * x; });
}
