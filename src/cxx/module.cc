// ModuleObj, which callers subclass and call through its vtable, and Tenon's one subclass of it.
#include <new>

#include "bridge.h"

using tenon::forward;
using tenon::view;

namespace tvm::ffi {

class Object {
 public:
  tenon::Header header;
};

template <typename Signature>
class TypedFunction : public ObjectRef {};

class Module : public ObjectRef {
 public:
  using ObjectRef::ObjectRef;
  TENON_EXPORT static Module LoadFromFile(const String& path);
  TENON_EXPORT static void VisitContextSymbols(const TypedFunction<void(String, void*)>& visit);
};

// The order of the virtual methods is the ABI's, and there is no virtual destructor.
class TENON_EXPORT ModuleObj : public Object {
 public:
  virtual const char* kind() const = 0;
  virtual int GetPropertyMask() const { return 0; }
  virtual ObjectRef GetFunction(const String& name) = 0;
  virtual bool ImplementsFunction(const String& name) { return GetFunction(name).object; }
  virtual Any GetFunctionDoc(const String&) { return {}; }
  virtual Any GetFunctionMetadata(const String&) { return {}; }
  virtual void WriteToFile(const String&, const String&) const { Refuse("WriteToFile"); }
  virtual ObjectRef GetWriteFormats() const { return ObjectRef(forward("ffi.Array")); }
  virtual Any SaveToBytes() const { Refuse("SaveToBytes"); }
  virtual Any InspectSource(const String&) const { return forward("ffi.String", +""); }
  virtual void ImportModule(const Module& other);
  virtual void ClearImports();

  ObjectRef GetFunction(const String& name, bool query_imports);
  bool ImplementsFunction(const String& name, bool query_imports);
  Any GetFunctionDoc(const String& name, bool query_imports);
  Any GetFunctionMetadata(const String& name, bool query_imports);

 private:
  [[noreturn]] void Refuse(const char* method) const {
    const char* parts[] = {"Module[", kind(), "] does not support ", method};
    TVMFFIErrorSetRaisedFromCStrParts("RuntimeError", parts, 4);
    tenon::throw_raised();
  }

  ObjectRef imports_{forward("ffi.Array")};
  ObjectRef lookups_{forward("ffi.Map")};
};

static_assert(sizeof(ModuleObj) == 48);

Module Module::LoadFromFile(const String& path) {
  return Module(forward("ffi.ModuleLoadFromFile", path));
}

void Module::VisitContextSymbols(const TypedFunction<void(String, void*)>& visit) {
  forward("Module::VisitContextSymbols", visit);
}

void ModuleObj::ImportModule(const Module& other) {
  forward("ModuleObj::ImportModule", &header, other);
}

void ModuleObj::ClearImports() { forward("ModuleObj::ClearImports", &header); }

ObjectRef ModuleObj::GetFunction(const String& name, bool query_imports) {
  return ObjectRef(forward("ffi.ModuleGetFunction", &header, name, query_imports));
}

bool ModuleObj::ImplementsFunction(const String& name, bool query_imports) {
  return forward("ffi.ModuleImplementsFunction", &header, name, query_imports).value.integer;
}

Any ModuleObj::GetFunctionDoc(const String& name, bool query_imports) {
  return forward("ffi.ModuleGetFunctionDoc", &header, name, query_imports);
}

Any ModuleObj::GetFunctionMetadata(const String& name, bool query_imports) {
  return forward("ffi.ModuleGetFunctionMetadata", &header, name, query_imports);
}

}  // namespace tvm::ffi

namespace {

using namespace tvm::ffi;

// `Method` in module/object.rs.
enum Method : int32_t {
  kKind = 0,
  kGetPropertyMask = 1,
  kGetFunction = 2,
  kImplementsFunction = 3,
  kGetFunctionDoc = 4,
  kGetFunctionMetadata = 5,
  kWriteToFile = 6,
  kGetWriteFormats = 7,
  kInspectSource = 9,
  kImportModule = 10,
  kClearImports = 11,
  kListFunctions = 100,
};

ModuleObj* module_of(void* handle) { return static_cast<ModuleObj*>(static_cast<Object*>(handle)); }

// Passes each question about a function to Rust.
class LibraryModule final : public ModuleObj {
 public:
  LibraryModule(const char* kind, void* source) : kind_(kind) {
    TVMFFIObjectIncRef(source);
    source_.object = static_cast<tenon::Header*>(source);
    header = {0x100000001, tenon::kModule, 0, Delete};
  }

  const char* kind() const override { return kind_; }
  // Serialisable and runnable.
  int GetPropertyMask() const override { return 3; }
  ObjectRef GetFunction(const String& name) override { return ObjectRef(Ask(kGetFunction, name)); }
  bool ImplementsFunction(const String& name) override {
    return Ask(kImplementsFunction, name).value.integer;
  }
  Any GetFunctionDoc(const String& name) override { return Ask(kGetFunctionDoc, name); }
  Any GetFunctionMetadata(const String& name) override { return Ask(kGetFunctionMetadata, name); }

  // None for a module of another class.
  static Any ListFunctions(ModuleObj* module) {
    if (module->header.deleter != Delete) return {};
    void* source = static_cast<LibraryModule*>(module)->source_.object;
    return tenon::call_packed(
        source, {view(&module->header), view(int64_t{kListFunctions}), view(+"")});
  }

 private:
  Any Ask(int64_t method, const String& name) {
    return tenon::call_packed(source_.object, {view(&header), view(method), view(name)});
  }

  static void Delete(void* handle, int flags) {
    auto* self = static_cast<LibraryModule*>(module_of(handle));
    if (flags & 1) self->~LibraryModule();
    if (flags & 2) ::operator delete(self);
  }

  const char* kind_;
  ObjectRef source_;
};

template <typename T>
tenon::View own(const T& value) {
  tenon::View borrowed = view(value), owned;
  if (TVMFFIAnyViewToOwnedAny(&borrowed, &owned) != 0) tenon::throw_raised();
  return owned;
}

tenon::View dispatch(ModuleObj* module, Method method, const String* args) {
  switch (method) {
    case kKind: return own(module->kind());
    case kGetPropertyMask: return view(int64_t{module->GetPropertyMask()});
    case kGetFunction: return own(module->GetFunction(args[0]));
    case kImplementsFunction: return view(module->ImplementsFunction(args[0]));
    case kGetFunctionDoc: return module->GetFunctionDoc(args[0]).release();
    case kGetFunctionMetadata: return module->GetFunctionMetadata(args[0]).release();
    case kGetWriteFormats: return own(module->GetWriteFormats());
    case kInspectSource: return module->InspectSource(args[0]).release();
    case kListFunctions: return LibraryModule::ListFunctions(module).release();
    case kWriteToFile: module->WriteToFile(args[0], args[1]); break;
    case kClearImports: module->ClearImports(); break;
    case kImportModule: {
      Any other;
      other.value = own(args[0]);
      module->ImportModule(Module(std::move(other)));
    }
  }
  return {};
}

}  // namespace

extern "C" int tenon_module_create(const char* kind, void* source, tenon::View* out) {
  try {
    *out = view(&(new LibraryModule(kind, source))->header);
    return 0;
  } catch (...) {
    return tenon::raise_current();
  }
}

extern "C" int tenon_module_call(void* module, int32_t method, const void* args, tenon::View* out) {
  try {
    *out = dispatch(module_of(module), Method{method}, static_cast<const String*>(args));
    return 0;
  } catch (...) {
    return tenon::raise_current();
  }
}
