// One kernel library, compiled with the headers of each upstream release. RELEASE is the patch
// number: 0.1.RELEASE. It is not linked to any libtvm_ffi, as most kernel libraries are not.
#include <tvm/ffi/container/array.h>
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/extra/json.h>
#include <tvm/ffi/extra/module.h>
#include <tvm/ffi/extra/serialization.h>
#include <tvm/ffi/extra/structural_equal.h>
#include <tvm/ffi/function.h>
#include <tvm/ffi/reflection/accessor.h>
#include <tvm/ffi/reflection/registry.h>
#include <tvm/ffi/rvalue_ref.h>
#if RELEASE >= 9
#include <tvm/ffi/container/dict.h>
#include <tvm/ffi/container/list.h>
#endif

#include <csignal>
#include <string>

namespace old {

using namespace tvm::ffi;

// Tensors and the environment.

Tensor AddOne(TensorView x) {
  Tensor y = Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, x.shape(), x.dtype(), x.device());
  for (int64_t i = 0; i < x.numel(); ++i) {
    static_cast<float*>(y.data_ptr())[i] = static_cast<float*>(x.data_ptr())[i] + 1;
  }
  return y;
}

int64_t CurrentStream() { return reinterpret_cast<int64_t>(TVMFFIEnvGetStream(kDLCPU, 0)); }

Array<Any> ParseDtype(String text) {
  DLDataType dtype = StringToDLDataType(text);
  return {static_cast<int>(dtype.code), static_cast<int>(dtype.bits), DLDataTypeToString(dtype)};
}

// Containers, which inlined code reads, grows and frees.

Array<int64_t> AppendSum(RValueRef<Array<int64_t>> moved) {
  Array<int64_t> numbers = *std::move(moved);
  int64_t sum = 0;
  for (int64_t number : numbers) sum += number;
  numbers.push_back(sum);
  return numbers;
}

// Each key is moved from a std::string, which in early releases is on the heap however short.
template <typename Table>
Table Grow(Table table, int64_t count) {
  for (int64_t i = 0; i < count; ++i) table.Set(String("k" + std::to_string(i)), i);
  return table;
}

Map<Any, Any> GrowMap(RValueRef<Map<Any, Any>> map, int64_t count) {
  return Grow(*std::move(map), count);
}

Any Lookup(Map<Any, Any> table, Any key) { return table.at(key); }

#if RELEASE >= 9
void GrowDict(Dict<Any, Any> dict, int64_t count) { Grow(dict, count); }

void Extend(List<int64_t> list, int64_t count) {
  for (int64_t i = 0; i < count; ++i) list.push_back(i);
}
#endif

// Errors.

void Fail(String message) { TVM_FFI_THROW(ValueError) << message; }

String Catch(Function function, Any argument) {
  try {
    function(argument);
  } catch (const Error& error) {
    return std::string(error.kind()) + ": " + std::string(error.message());
  }
  return "nothing was thrown";
}

// Releases up to 0.1.7 report this with the status -2, and raise nothing.
void Interrupt(Any) {
  std::raise(SIGINT);
  if (TVMFFIEnvCheckSignals() != 0) throw EnvErrorAlreadySet();
}

// The C++ exports.

String Reformat(String text, int indent) {
  json::Value value = json::Parse(text);
  return indent > 0 ? json::Stringify(value, indent) : json::Stringify(value);
}

bool SurvivesGraph(Any value) {
  return StructuralEqual::Equal(FromJSONGraph(ToJSONGraph(value)), value);
}

class GreeterObj : public ModuleObj {
 public:
  const char* kind() const final { return "greeter"; }
  Optional<Function> GetFunction(const String& name) final {
    if (name == "broken") TVM_FFI_THROW(IndexError) << "thrown by a virtual method";
    if (name != "greet") return std::nullopt;
    return Function::FromTyped([](String who) { return "hello " + who; });
  }
};

Module MakeGreeter() { return Module(make_object<GreeterObj>()); }

// Reflection.

class PointObj : public Object {
 public:
  int64_t x = 0;
  String label;

  int64_t Shifted(int64_t by) const { return x + by; }

  static constexpr bool _type_mutable = true;
  static constexpr TVMFFISEqHashKind _type_s_eq_hash_kind = kTVMFFISEqHashKindTreeNode;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("old.Point", PointObj, Object);
};

ObjectRef MakePoint(int64_t x, String label) {
  ObjectPtr<PointObj> point = make_object<PointObj>();
  point->x = x;
  point->label = label;
  return ObjectRef(point);
}

Any ReadAttribute(ObjectRef object) {
  return reflection::TypeAttrColumn("old.answer")[object->type_index()];
}

#if RELEASE >= 9
// As map keys, points are equal if their x is. Up to 0.1.13 a raw hook returns a bare value.
int64_t KeyOf(const Any& point) {
  int64_t x = point.cast<const PointObj*>()->x;
  if (x < 0) TVM_FFI_THROW(ValueError) << "a negative point is no key";
  return x;
}
bool SameKey(const Any& a, const Any& b) { return KeyOf(a) == KeyOf(b); }
#endif

TVM_FFI_STATIC_INIT_BLOCK() {
  reflection::ObjectDef<PointObj>()
      .def_rw("x", &PointObj::x)
      .def_ro("label", &PointObj::label, reflection::DefaultValue("origin"))
      .def("shifted", &PointObj::Shifted);
  reflection::TypeAttrDef<PointObj>().attr("old.answer", 42);
#if RELEASE >= 16
  reflection::TypeAttrDef<PointObj>()
      .native_fn_attr<&KeyOf>(type_attr::kAnyHash)
      .native_fn_attr<&SameKey>(type_attr::kAnyEqual);
#elif RELEASE >= 9
  reflection::TypeAttrDef<PointObj>()
      .attr("__any_hash__", reinterpret_cast<void*>(&KeyOf))
      .attr("__any_equal__", reinterpret_cast<void*>(&SameKey));
#endif
  reflection::GlobalDef().def("old.twice", [](int64_t x) { return 2 * x; });
}

TVM_FFI_DLL_EXPORT_TYPED_FUNC(add_one, AddOne)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(current_stream, CurrentStream)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(parse_dtype, ParseDtype)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(append_sum, AppendSum)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(grow_map, GrowMap)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(lookup, Lookup)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(fail, Fail)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(catch_error, Catch)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(interrupt, Interrupt)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(reformat, Reformat)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(survives_graph, SurvivesGraph)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(make_greeter, MakeGreeter)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(make_point, MakePoint)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(read_attribute, ReadAttribute)
#if RELEASE >= 9
TVM_FFI_DLL_EXPORT_TYPED_FUNC(grow_dict, GrowDict)
TVM_FFI_DLL_EXPORT_TYPED_FUNC(extend, Extend)
#endif

}  // namespace old
