// Upstream's C++ exports for JSON text and JSON object graphs.
#include "bridge.h"

namespace tvm::ffi {

template <typename T, typename = void>
class Optional;

template <>
class Optional<int> : public Any {};

TENON_EXPORT Any ToJSONGraph(const Any& value, const Any& metadata) {
  return tenon::forward("ffi.ToJSONGraph", value, metadata);
}

TENON_EXPORT Any FromJSONGraph(const Any& graph) {
  return tenon::forward("ffi.FromJSONGraph", graph);
}

namespace json {

TENON_EXPORT Any Parse(const String& text, String* error_message) {
  if (!error_message) return tenon::forward("ffi.json.Parse", text);
  auto report = [&](const char* message) {
    Any owned = tenon::forward("ffi.String", message);
    std::swap(owned.value, error_message->value);
  };
  try {
    Any value = Parse(text, nullptr);
    report("");
    return value;
  } catch (const Error& error) {
    report(error.what());
    return {};
  }
}

TENON_EXPORT Any Stringify(const Any& value, const Optional<int>& indent) {
  return tenon::forward("ffi.json.Stringify", value, indent);
}

// Before 0.1.13 this was Optional<int>. It travels by address, even as a parameter by value.
struct OldIndent {
  int32_t spaces;
  bool is_present;
};

// `Stringify(const Any&, Optional<int>)`, which releases before 0.1.13 declare.
TENON_EXPORT Any OldStringify(const Any& value, const OldIndent& indent) asm(
    "_ZN3tvm3ffi4json9StringifyERKNS0_3AnyENS0_8OptionalIivEE");

Any OldStringify(const Any& value, const OldIndent& indent) {
  int64_t spaces = indent.is_present ? indent.spaces : 0;
  return tenon::forward("ffi.json.Stringify", value, spaces);
}

}  // namespace json
}  // namespace tvm::ffi
