// Graphs of a caller's C++ classes, through the C++ exports.
#include <tvm/ffi/container/list.h>
#include <tvm/ffi/extra/serialization.h>
#include <tvm/ffi/reflection/registry.h>

#include <string>

#include "check.h"

namespace {

using namespace tvm::ffi;

struct LinkObj : Object {
  int64_t weight = 0;
  Any next;
  static constexpr bool _type_mutable = true;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("test.Link", LinkObj, Object);
};

// Saving one runs its callback.
struct HookedObj : Object {
  Function on_save;
  TVM_FFI_DECLARE_OBJECT_INFO_FINAL("test.Hooked", HookedObj, Object);
};

TVM_FFI_STATIC_INIT_BLOCK() {
  reflection::ObjectDef<LinkObj>()
      .def_rw("weight", &LinkObj::weight, reflection::DefaultValue(3))
      .def_rw("next", &LinkObj::next);
  reflection::TypeAttrDef<HookedObj>()
      .def("__data_to_json__", [](const HookedObj* self) -> Any { return self->on_save(); })
      .def("__data_from_json__", [](String graph) { return FromJSONGraph(json::Parse(graph)); });
}

template <typename Callback>
ObjectRef Hooked(Callback on_save) {
  ObjectPtr<HookedObj> hooked = make_object<HookedObj>();
  hooked->on_save = Function::FromTyped(on_save);
  return ObjectRef(hooked);
}

String Saved(const Any& value) { return json::Stringify(ToJSONGraph(value)); }

template <typename Work>
bool Throws(const char* kind, const char* phrase, Work work) {
  try {
    work();
  } catch (const Error& error) {
    return error.kind() == kind && error.message().find(phrase) != std::string::npos;
  }
  return false;
}

void FieldsAndDefaults() {
  const char* text = R"({"root_index":1,"nodes":[{"type":"None"},)"
                     R"({"type":"test.Link","data":{"next":0,"unknown":9}}]})";
  CHECK(Saved(FromJSONGraph(json::Parse(text))) ==
        R"({"root_index":1,"nodes":[{"type":"None"},)"
        R"({"type":"test.Link","data":{"weight":3,"next":0}}]})");
}

void ARingOfObjectsIsRefused() {
  ObjectPtr<LinkObj> link = make_object<LinkObj>();
  link->next = ObjectRef(link);
  CHECK(Throws("ValueError", "`test.Link` contains itself", [&] { Saved(ObjectRef(link)); }));
  link->next = nullptr;
}

void ALongChainOfObjectsSurvives() {
  const int64_t length = scaled(50000, 500);
  Any chain;
  for (int64_t i = 0; i < length; ++i) {
    ObjectPtr<LinkObj> link = make_object<LinkObj>();
    link->weight = i;
    link->next = std::move(chain);
    chain = ObjectRef(link);
  }
  Any loaded = FromJSONGraph(ToJSONGraph(chain));
  // Link by link, since a caller's own deleters recurse.
  for (int64_t i = length; i-- > 0;) {
    CHECK(loaded.cast<const LinkObj*>()->weight == i);
    loaded = Any(loaded.cast<const LinkObj*>()->next);
    chain = Any(chain.cast<const LinkObj*>()->next);
  }
}

void AHookMayEmptyTheListBeingSavedAndSaveAnother() {
  List<Any> list;
  list.push_back(Hooked([&] { return list.clear(), Saved(5); }));
  list.push_back(String("a string on the heap"));
  CHECK(json::Stringify(FromJSONGraph(ToJSONGraph(list))) == R"([5,"a string on the heap"])");
  CHECK(list.empty());
}

void ErrorsComeBackThrownOrAsText() {
  auto fail = []() -> int { throw Error("KeyError", "from the hook", ""); };
  CHECK(Throws("KeyError", "from the hook", [&] { Saved(Array<Any>{1, Hooked(fail)}); }));
  CHECK(Throws("TypeError", "`ffi.Function`", [&] { Saved(Function::FromTyped(fail)); }));
  CHECK(Throws("ValueError", "Expecting value", [] { json::Parse("?"); }));
  String message;
  CHECK(json::Parse("?", &message) == nullptr);
  CHECK(message == "Expecting value: line 1 column 1 (char 0)");
  CHECK(json::Parse("2", &message).cast<int>() == 2 && message.empty());
}

}  // namespace

int main() {
  FieldsAndDefaults();
  ARingOfObjectsIsRefused();
  ALongChainOfObjectsSurvives();
  AHookMayEmptyTheListBeingSavedAndSaveAnother();
  ErrorsComeBackThrownOrAsText();
}
