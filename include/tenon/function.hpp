// Functions, modules, reflection and `TENON_EXPORT`. Part of tenon.hpp.
#ifndef TENON_FUNCTION_HPP_
#define TENON_FUNCTION_HPP_

#include <array>
#include <functional>
#include <memory>
#include <tuple>

#include "convert.hpp"

namespace tenon {

namespace detail {

// Whether the argument is a valid bare tensor whose `strides` is null.
inline bool lacks_strides(const TVMFFIAny &arg) {
  if (arg.type_index != kTVMFFIDLTensorPtr || !arg.v_ptr) return false;
  const auto *tensor = static_cast<const DLTensor *>(arg.v_ptr);
  return !tensor->strides && tensor->ndim > 0 && TenonDLTensorCount(tensor) >= 0;
}

// Calls `callee(args, count, result)`, after giving strides to each bare tensor from `first` on that
// lacks them, since prebuilt kernels read strides unchecked. Each level of the recursion holds one
// tensor's completed description on the stack.
template <class Callee>
Any call_strided(Callee &callee, TVMFFIAny *args, size_t count, size_t first = 0) {
  while (first < count && !lacks_strides(args[first])) ++first;
  if (first == count) {
    Any result;
    check(callee(args, static_cast<int32_t>(count), result.out()));
    return result;
  }
  const auto *given = static_cast<const DLTensor *>(args[first].v_ptr);
  int64_t stack_strides[8];
  std::vector<int64_t> heap_strides;
  int64_t *strides = stack_strides;
  if (given->ndim > 8) {
    heap_strides.resize(static_cast<size_t>(given->ndim));
    strides = heap_strides.data();
  }
  DLTensor copy = *given;
  copy.strides = TenonDLTensorStrided(nullptr, copy.dtype, copy.ndim, copy.shape, strides).strides;
  // A tensor that is passed twice must still arrive as the same pointer.
  for (size_t at = first; at < count; ++at) {
    bool is_given = args[at].type_index == kTVMFFIDLTensorPtr && args[at].v_ptr == given;
    if (is_given) args[at].v_ptr = &copy;
  }
  Any result = call_strided(callee, args, count, first + 1);
  // A function may return its argument, and `copy` is about to go out of scope.
  if (TenonAnyGetTensor(&result.raw()) == &copy) return Any(given);
  return result;
}

// Calls `callee(args, count, result)` on views of values that `hold` gave.
template <class Callee, class... Args> Any call_with(Callee callee, const Args &...held) {
  std::array<TVMFFIAny, sizeof...(Args)> args = {view(held)...};
  return call_strided(callee, args.data(), args.size());
}

// A type's schema, escaped to stand inside a JSON string.
template <class T> std::string schema();

// The schemas of several types, with commas between them.
template <class... Types> std::string schemas() {
  const std::vector<std::string> items = {schema<std::decay_t<Types>>()...};
  std::string list;
  for (const std::string &item : items) {
    if (!list.empty()) list += ',';
    list += item;
  }
  return list;
}

template <class Tuple, size_t... I> std::string item_schemas(std::index_sequence<I...>) {
  return schemas<std::tuple_element_t<I, Tuple>...>();
}

template <class T> std::string schema() {
  if constexpr (is_optional<T>) {
    return R"({\"type\":\"Optional\",\"args\":[)" + schema<typename T::value_type>() + "]}";
  } else if constexpr (is_vector<T>) {
    return R"({\"type\":\"ffi.Array\",\"args\":[)" + schema<typename T::value_type>() + "]}";
  } else if constexpr (is_tuple<T>) {
    std::string items = item_schemas<T>(std::make_index_sequence<std::tuple_size_v<T>>());
    return R"({\"type\":\"Tuple\",\"args\":[)" + items + "]}";
  } else {
    return R"({\"type\":\")" + std::string(type_name<T>()) + R"(\"})";
  }
}

// Adapts a C++ callable with these parameter and result types to the ABI's calling convention.
template <class Signature> struct Typed;
template <class Result, class... Params> struct Typed<std::function<Result(Params...)>> {
  // Returns 0, or turns an exception into a raised error and returns -1.
  template <class F>
  static int call(F &&callable, const TVMFFIAny *args, int32_t count, TVMFFIAny *result) noexcept {
    try {
      if (TenonArgCount(count, sizeof...(Params))) return -1;
      Any value = unpack(callable, args, std::index_sequence_for<Params...>());
      *result = value.release();
      return 0;
    } catch (const Error &error) {
      TVMFFIErrorSetRaised(error.handle());
    } catch (const std::bad_alloc &) {
      TVMFFIErrorSetRaisedFromCStr("MemoryError", "out of memory");
    } catch (const std::exception &error) {
      TVMFFIErrorSetRaisedFromCStr("RuntimeError", error.what());
    } catch (...) {
      TVMFFIErrorSetRaisedFromCStr("RuntimeError", "an unknown C++ exception was thrown");
    }
    return -1;
  }

  template <class F, size_t... I>
  static Any unpack(F &callable, [[maybe_unused]] const TVMFFIAny *args,
                    std::index_sequence<I...>) {
    // Braces convert from left to right, so the first bad argument is the one reported.
    std::tuple<std::decay_t<Params>...> values{cast<std::decay_t<Params>>(args[I], I)...};
    if constexpr (std::is_void_v<Result>) {
      std::apply(callable, std::move(values));
      return Any();
    } else {
      return std::apply(callable, std::move(values));
    }
  }

  // The function's types, as the JSON that TVM FFI's tools read.
  static std::string metadata() {
    return R"({"type_schema":"{\"type\":\"ffi.Function\",\"named_args\":{\"return\":[)" +
           schemas<Result>() + R"(],\"params\":[)" + schemas<Params...>() + R"(]}}"})";
  }
};

// `std::function` is only used to deduce the signature.
template <class F> using TypedOf = Typed<decltype(std::function{std::declval<F>()})>;

template <class F>
int call_typed(F &&callable, const TVMFFIAny *args, int32_t count, TVMFFIAny *result) {
  return TypedOf<F>::call(callable, args, count, result);
}

template <class F> int describe_typed(F &&, TVMFFIAny *result) {
  return call_typed(&TypedOf<F>::metadata, nullptr, 0, result);
}

}  // namespace detail

// Anything that can be called: a kernel, a global function, a method or a callback.
class Function : public Object {
 public:
  // The type index of a function.
  static constexpr int32_t kTypeIndex = kTVMFFIFunction;
  using Object::Object;

  // Makes a callback of a function or lambda with typed parameters. Any thread may call it.
  template <class F> static Function of(F callable) {
    auto held = std::make_unique<F>(std::move(callable));
    auto call = [](void *self, const TVMFFIAny *args, int32_t count, TVMFFIAny *result) {
      return detail::call_typed(*static_cast<F *>(self), args, count, result);
    };
    auto destroy = [](void *self) { delete static_cast<F *>(self); };
    Function function;
    check(TVMFFIFunctionCreate(held.get(), call, destroy, &function.handle_));
    held.release();  // The function owns it now.
    return function;
  }
  // Looks up a global function. Throws ValueError if none has this name.
  static Function global(std::string_view name) {
    TVMFFIByteArray key = detail::bytes(name);
    Function function;
    check(TVMFFIFunctionGetGlobal(&key, &function.handle_));
    if (!function) throw Error("ValueError", "no global function is named " + std::string(name));
    return function;
  }
  // Looks up a method of a registered class. Unless it is static, its first argument is the object.
  static Function method(const std::string &type_key, const std::string &name) {
    Function function;
    check(TenonTypeGetMethod(type_key.c_str(), name.c_str(), &function.handle_));
    return function;
  }

  // A new function that checks each call against `signature`, and then calls this one. Throws
  // ValueError if the signature is malformed.
  [[nodiscard]] Function declare(const std::string &signature) const {
    Function declared;
    check(TenonFunctionDeclare(handle_, signature.c_str(), &declared.handle_));
    return declared;
  }
  // The function's signature, if it is declared.
  std::optional<std::string> signature() const {
    Any text;
    check(TenonFunctionGetSignature(handle_, text.out()));
    return text.as<std::optional<std::string>>();
  }

  // Calls the function with a number of arguments that is known only at run time.
  Any apply(const std::vector<Any> &args) const {
    auto callee = [this](TVMFFIAny *views, int32_t count, TVMFFIAny *result) {
      return TVMFFIFunctionCall(handle_, views, count, result);
    };
    std::vector<TVMFFIAny> views = detail::views_of(args);
    return detail::call_strided(callee, views.data(), views.size());
  }
  // Calls the function, and gives its result or throws its error. The arguments are borrowed.
  template <class... Args> Any operator()(const Args &...args) const {
    auto callee = [this](TVMFFIAny *views, int32_t count, TVMFFIAny *result) {
      return TVMFFIFunctionCall(handle_, views, count, result);
    };
    return detail::call_with(callee, detail::hold(args)...);
  }
};

// A loaded kernel library, which gives its functions by name.
class Module : public Object {
 public:
  // The type index of a module.
  static constexpr int32_t kTypeIndex = kTVMFFIModule;
  using Object::Object;

  // Loads a kernel library, which stays mapped until the process ends. A bare name is sought in the
  // current folder, and then where `dlopen` looks.
  static Module load(const std::string &path) {
    Module module;
    check(TenonModuleLoad(path.c_str(), &module.handle_));
    return module;
  }
  // Finds a function in the module or its imports. Throws AttributeError if there is none.
  Function operator[](const std::string &name) const {
    TVMFFIObjectHandle function = nullptr;
    check(TenonModuleGetFunction(handle_, name.c_str(), &function));
    return Function(function);
  }
  // The sorted names of its own functions.
  Array functions() const {
    TVMFFIObjectHandle names = nullptr;
    check(TenonModuleListFunctions(handle_, &names));
    return Array(names);
  }
};

template <class... Args> Object Object::create(const std::string &type_key, const Args &...args) {
  Object object;
  auto callee = [&](TVMFFIAny *views, int32_t count, TVMFFIAny *) {
    return TenonObjectCreate(type_key.c_str(), views, count, &object.handle_);
  };
  detail::call_with(callee, detail::hold(args)...);
  return object;
}

template <class... Args> Any Object::call(const std::string &method, const Args &...args) const {
  auto callee = [&](TVMFFIAny *views, int32_t count, TVMFFIAny *result) {
    return TenonObjectCall(handle_, method.c_str(), views, count, result);
  };
  return detail::call_with(callee, detail::hold(args)...);
}

inline Any Object::get(const std::string &field) const {
  Any value;
  check(TenonObjectGetField(handle_, field.c_str(), value.out()));
  return value;
}

inline void Object::set(const std::string &field, const Any &value) const {
  check(TenonObjectSetField(handle_, field.c_str(), &value.raw()));
}

inline std::string_view Object::type_key() const {
  int32_t type_index = TenonAnyObject(handle_).type_index;
  return detail::text(tenon_detail_type_name(type_index));
}

// Lists the fields and methods of a registered class. `TenonTypeDescribe` gives the map's keys.
inline Map describe_type(std::string_view type_key) {
  TVMFFIObjectHandle description = nullptr;
  check(TenonTypeDescribe(std::string(type_key).c_str(), &description));
  return Map(description);
}

}  // namespace tenon

// Exports a function or lambda as the kernel `name`, with its types as metadata. Each argument is
// converted to its parameter's type or refused, and an exception becomes the caller's error.
#define TENON_EXPORT(name, ...)                                              \
  TENON_KERNEL(name) {                                                       \
    return ::tenon::detail::call_typed(__VA_ARGS__, args, num_args, result); \
  }                                                                          \
  TENON_KERNEL(_metadata_##name) {                                           \
    return ::tenon::detail::describe_typed(__VA_ARGS__, result);             \
  }                                                                          \
  static_assert(true, "takes the semicolon")

#endif  // TENON_FUNCTION_HPP_
