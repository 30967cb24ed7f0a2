// Types that upstream's own headers register, as a real package's are.
#include <tvm/ffi/function.h>
#include <tvm/ffi/reflection/registry.h>

namespace ffi = tvm::ffi;

struct Counter : ffi::Object {
  Counter(ffi::String name, int64_t count) : name(name), count(count) {}
  int64_t add(int64_t more) {
    if (more < 0) TVM_FFI_THROW(ValueError) << "cannot count down";
    return count += more;
  }
  ffi::String name;
  int64_t count;
  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO("test.Counter", Counter, ffi::Object);
};

struct Timer : Counter {
  explicit Timer(double step) : Counter("timer", 0), step(step) {}
  double step;
  TVM_FFI_DECLARE_OBJECT_INFO("test.Timer", Timer, Counter);
};

struct Abstract : Counter {
  TVM_FFI_DECLARE_OBJECT_INFO("test.Abstract", Abstract, Counter);
};

TVM_FFI_STATIC_INIT_BLOCK() {
  namespace refl = ffi::reflection;
  refl::ObjectDef<Counter>()
      .def(refl::init<ffi::String, int64_t>())
      .def_ro("name", &Counter::name)
      .def_rw("count", &Counter::count, "So far.")
      .def("add", &Counter::add)
      .def("unit", [](Counter *) { return ffi::String("items"); })
      .def_static("twice", [](int64_t value) { return 2 * value; });
  refl::ObjectDef<Timer>()
      .def(refl::init<double>())
      .def_ro("step", &Timer::step)
      .def("unit", [](Timer *) { return ffi::String("seconds"); });
  Abstract::_GetOrAllocRuntimeTypeIndex();
}

static int one() { return 1; }

TVM_FFI_DLL_EXPORT_TYPED_FUNC(second, one);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(first, one);
