// A caller's subclass of ModuleObj is a module, ours have real vtables, and exceptions cross.
#include <tvm/ffi/extra/module.h>

#include "check.h"

namespace ffi = tvm::ffi;
using ffi::String;

static int destroyed;

class Greeter : public ffi::ModuleObj {
 public:
  ~Greeter() { ++destroyed; }
  const char *kind() const final { return "greeter"; }
  int GetPropertyMask() const final { return 4; }
  String InspectSource(const String &format) const final { return "source as " + format; }

  ffi::Optional<ffi::Function> GetFunction(const String &name) final {
    if (name == "throws") TVM_FFI_THROW(KeyError) << "thrown by a virtual";
    if (name == "throws_standard") throw std::logic_error("a standard exception");
    if (name == "throws_int") throw 7;
    if (name != "greet") return std::nullopt;
    return ffi::Function::FromTyped([]() { return 42; });
  }

  ffi::Optional<String> GetFunctionDoc(const String &name) final {
    if (name != "greet") return std::nullopt;
    return String("Gives the answer.");
  }
};

template <class... Args> static ffi::Any global(const char *name, const Args &...args) {
  return ffi::Function::GetGlobalRequired(name)(args...);
}

template <class Body> static void check_throws(const char *kind, const char *phrase, Body body) {
  try {
    body();
  } catch (const ffi::Error &error) {
    CHECK(error.kind() == kind && error.message().find(phrase) != std::string::npos);
    return;
  }
  CHECK(!"nothing was thrown");
}

static TVMFFIObjectHandle handle_of(const ffi::Module &module) {
  return ffi::AnyView(module).CopyToTVMFFIAny().v_obj;
}

static void tenon_calls_a_subclass(const ffi::Module &greeter) {
  CHECK(global("ffi.ModuleGetKind", greeter).cast<String>() == "greeter");
  CHECK(global("ffi.ModuleGetPropertyMask", greeter).cast<int>() == 4);
  CHECK(global("ffi.ModuleInspectSource", greeter, "ll").cast<String>() == "source as ll");
  CHECK(global("ffi.ModuleGetWriteFormats", greeter).cast<ffi::Array<String>>().empty());
  CHECK(global("ffi.ModuleImplementsFunction", greeter, "greet", false).cast<bool>());
  check_throws("RuntimeError", "greeter",
               [&] { global("ffi.ModuleWriteToFile", greeter, "", ""); });

  TVMFFIObjectHandle handle = handle_of(greeter), function;
  CHECK_OK(TenonModuleGetFunction(handle, "greet", &function));
  TVMFFIObjectDecRef(function);
  CHECK_FAILS(TenonModuleGetFunction(handle, "absent", &function), nullptr, "absent");
  CHECK_FAILS(TenonModuleGetFunction(handle, "throws", &function), "KeyError", "by a virtual");
  CHECK_FAILS(TenonModuleGetFunction(handle, "throws_standard", &function), "InternalError",
              "a standard exception");
  CHECK_FAILS(TenonModuleGetFunction(handle, "throws_int", &function), nullptr, "");
}

static void cxx_calls_our_module(const ffi::Module &greeter) {
  ffi::Module library = ffi::Module::LoadFromFile(KERNEL("basic"));
  CHECK(!strcmp(library->kind(), "library") && library->GetPropertyMask() == 3);
  CHECK(dynamic_cast<Greeter *>(library.operator->()) == nullptr);
  CHECK(library->GetFunction("twice").value()(4).cast<int>() == 8);
  CHECK(library->ImplementsFunction("twice") && !library->GetFunction("absent").has_value());
  CHECK(library->GetFunctionDoc("twice").value() == "Doubles a number.");
  CHECK(library->GetFunctionMetadata("twice", false).value() == "{\"pure\":true}");
  check_throws("RuntimeError", "SaveToBytes", [&] { library->SaveToBytes(); });
  check_throws("TypeError", "value", [&] { library->GetFunction("twice").value()("four"); });
  check_throws("RuntimeError", "missing.so", [] { ffi::Module::LoadFromFile("./missing.so"); });

  library->ImportModule(greeter);
  CHECK(library->imports().size() == 1 && !library->ImplementsFunction("greet", false));
  CHECK(library->GetFunction("greet", true).value()().cast<int>() == 42);
  CHECK(library->GetFunctionDoc("greet", true).value() == "Gives the answer.");
  CHECK(library->GetFunction("call_import").value()("greet").cast<int>() == 42);
  check_throws("RuntimeError", "", [&] { greeter->ImportModule(library); });
  check_throws("KeyError", "by a virtual", [&] { library->GetFunction("throws", true); });
  library->ClearImports();
  CHECK(library->imports().empty());
}

static void context_symbols_are_visited() {
  CHECK_OK(TVMFFIEnvModRegisterContextSymbol("test_visited", &destroyed));
  int seen = 0;
  ffi::Module::VisitContextSymbols(
      [&](String name, void *address) { seen += name == "test_visited" && address == &destroyed; });
  CHECK(seen == 1);
  check_throws("ValueError", "from the visitor", [] {
    ffi::Module::VisitContextSymbols(
        [](String, void *) { TVM_FFI_THROW(ValueError) << "from the visitor"; });
  });
}

// Each imports the one before, twice, so a search that forgets where it has been never ends.
static void long_chain_of_imports_is_searched_and_freed() {
  ffi::Module top(ffi::make_object<Greeter>());
  for (int i = 0; i < 200; ++i) {
    ffi::Module next(ffi::make_object<Greeter>());
    next->ImportModule(top);
    next->ImportModule(top);
    top = next;
  }
  CHECK(!top->GetFunction("absent", true).has_value());
}

int main() {
  {
    ffi::Module greeter(ffi::make_object<Greeter>());
    tenon_calls_a_subclass(greeter);
    cxx_calls_our_module(greeter);
  }
  CHECK(destroyed == 1);
  context_symbols_are_visited();
  long_chain_of_imports_is_searched_and_freed();
  CHECK(destroyed == 202);
  return 0;
}
