// A payload loads with no driver, and one that is damaged or unknown is named.
#include "embedded.h"

int main() {
  const Embedded plain = {"scale", {HANDLE, INT32}, {"blockIdx.x"}, {0, 0}};
  const std::string whole = payload_of(plain), place = "the library's `" + KIND + "` module";
  tenon::Module library = load_payload(whole);
  library["scale"];
  auto embedded = library.get("imports_").as<tenon::Array>()[0].as<tenon::Module>();
  CHECK(tenon::Function::global("ffi.ModuleGetKind")(embedded).as<std::string>() == KIND);
  CHECK(embedded.functions().size() == 1 && embedded.functions()[0].as<std::string>() == "scale");
  CHECK(sim->calls(nullptr) == 0);

  // The names stay free for a runtime to register.
  for (std::string name : {"ffi.Module.load_from_bytes." + KIND, std::string("__tvm_set_device")}) {
    CHECK_THROWS(tenon::Function::global(name), "ValueError", "no global function");
  }

  for (size_t size = 0; size < whole.size(); size += size < 150 ? 1 : 97) {
    CHECK_THROWS(load_payload(whole.substr(0, size)), "ValueError", place.c_str());
  }
  CHECK_THROWS(load_payload(payload_of(plain, "spirv")), "ValueError", "format `spirv` is unknown");
  CHECK_THROWS(load_embedded("asc", counted("aibin")), "RuntimeError", "TileLang's code for Ascend");

  // As on TVM's runtime, nothing after the code is read, and only a kernel that is called matters.
  load_payload(whole + "?")["scale"];
  auto refuses = [](const Embedded &kernel, const char *why) {
    tenon::Function function = load_payload(payload_of(kernel))["k"];
    CHECK_THROWS(function(), "ValueError", why);
  };
  refuses({"k", {}, {"warpIdx.x"}}, "kernel `k`: Tenon does not support its launch setting `warpIdx");
  refuses({"k", {}, {}, {}, {"grid.x", "programmatic_event.event"}}, "`programmatic_event.event`");
  refuses({"k", {INT32, {kDLFloat, 32, 4}}, {}}, "parameter 1 has an unknown type");
  refuses({"k", {HANDLE}, {}, {7}}, "tag 7");

  // The code itself is checked before a driver sees it.
  std::string broken = whole;
  broken.replace(broken.find("\177ELF") + 40, 4, "\xff\xff\xff\x7f");
  CHECK_THROWS(load_payload(broken)["scale"](nullptr, 0, 1), "ValueError",
               "cannot launch kernel `scale`: invalid kernel image");
}
