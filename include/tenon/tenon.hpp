// Tenon for C++17: owning handles, `f(x, y)` calls, exceptions, a capture scope and TENON_EXPORT.
// It is all inline, over the C functions, so it puts no C++ ABI between a host and a kernel.
#ifndef TENON_TENON_HPP_
#define TENON_TENON_HPP_

#include <array>
#include <functional>
#include <memory>
#include <tuple>

#include "values.hpp"

namespace tenon {
namespace detail {

inline bool lacks_strides(const TVMFFIAny &arg) {
  if (arg.type_index != kTVMFFIDLTensorPtr || !arg.v_ptr) return false;
  const auto *tensor = static_cast<const DLTensor *>(arg.v_ptr);
  return !tensor->strides && tensor->ndim > 0 && TenonDLTensorCount(tensor) >= 0;
}

// Calls `callee` on an argument array. Prebuilt kernels read strides unchecked, so each bare tensor
// from `first` on that has none is replaced by a copy of its description that has.
template <class Callee>
Any call_strided(Callee &callee, TVMFFIAny *args, size_t count, size_t first = 0) {
  while (first < count && !lacks_strides(args[first])) ++first;
  if (first == count) {
    Any result;
    check(callee(args, static_cast<int32_t>(count), result.out()));
    return result;
  }
  const auto *given = static_cast<const DLTensor *>(args[first].v_ptr);
  int64_t few[8];
  std::vector<int64_t> many(given->ndim > 8 ? static_cast<size_t>(given->ndim) : 0);
  int64_t *strides = many.empty() ? few : many.data();
  DLTensor copy = *given;
  copy.strides = TenonDLTensorStrided(nullptr, copy.dtype, copy.ndim, copy.shape, strides).strides;
  // One description that is passed twice stays one.
  for (size_t at = first; at < count; ++at) {
    bool is_given = args[at].type_index == kTVMFFIDLTensorPtr && args[at].v_ptr == given;
    if (is_given) args[at].v_ptr = &copy;
  }
  Any result = call_strided(callee, args, count, first + 1);
  // A function may return its argument, and the copy ends here.
  if (TenonAnyGetTensor(&result.raw()) == &copy) return Any(given);
  return result;
}

// Spreads C++ values into an argument array, which lasts for the call of `callee`.
template <class Callee, class... Args> Any call_with(Callee callee, const Args &...held) {
  std::array<TVMFFIAny, sizeof...(Args)> args = {view(held)...};
  return call_strided(callee, args.data(), args.size());
}

// A type's schema, escaped to stand inside a JSON string.
template <class T> std::string schema();

template <class... Types> std::string schemas() {
  std::string list;
  ((list += (list.empty() ? "" : ",") + schema<std::decay_t<Types>>()), ...);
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

template <class Signature> struct Typed;
template <class Result, class... Params> struct Typed<std::function<Result(Params...)>> {
  // The ABI's calling convention around `callable`: no exception leaves it.
  template <class F>
  static int call(F &&callable, const TVMFFIAny *args, int32_t count, TVMFFIAny *result) noexcept {
    try {
      if (TenonArgCount(count, sizeof...(Params))) return -1;
      *result = unpack(callable, args, std::index_sequence_for<Params...>()).release();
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
    if constexpr (std::is_void_v<Result>) return std::apply(callable, std::move(values)), Any();
    else return std::apply(callable, std::move(values));
  }

  static std::string metadata() {
    return R"({"type_schema":"{\"type\":\"ffi.Function\",\"named_args\":{\"return\":[)" +
           schemas<Result>() + R"(],\"params\":[)" + schemas<Params...>() + R"(]}}"})";
  }
};
template <class F> using TypedOf = Typed<decltype(std::function{std::declval<F>()})>;

template <class F>
int call_typed(F &&callable, const TVMFFIAny *args, int32_t count, TVMFFIAny *result) {
  return TypedOf<F>::call(callable, args, count, result);
}

template <class F> int describe_typed(F &&, TVMFFIAny *result) {
  return call_typed(&TypedOf<F>::metadata, nullptr, 0, result);
}

}  // namespace detail

class Function : public Object {
 public:
  static constexpr int32_t kTypeIndex = kTVMFFIFunction;
  using Object::Object;

  // A function or lambda with typed parameters, as a callback. It may be called on any thread.
  template <class F> static Function of(F callable) {
    auto held = std::make_unique<F>(std::move(callable));
    auto call = [](void *self, const TVMFFIAny *args, int32_t count, TVMFFIAny *result) {
      return detail::call_typed(*static_cast<F *>(self), args, count, result);
    };
    auto destroy = [](void *self) { delete static_cast<F *>(self); };
    Function function;
    check(TVMFFIFunctionCreate(held.get(), call, destroy, &function.handle_));
    held.release();
    return function;
  }
  // Throws ValueError if no global function has this name.
  static Function global(std::string_view name) {
    TVMFFIByteArray key = detail::bytes(name);
    Function function;
    check(TVMFFIFunctionGetGlobal(&key, &function.handle_));
    if (!function) throw Error("ValueError", "no global function is named " + std::string(name));
    return function;
  }
  // A reflected type's method. Unless it is static, its first argument is the object.
  static Function method(const std::string &type_key, const std::string &name) {
    Function function;
    check(TenonTypeGetMethod(type_key.c_str(), name.c_str(), &function.handle_));
    return function;
  }

  // A new function that checks each call against `signature`; see `TenonFunctionDeclare`.
  [[nodiscard]] Function declare(const std::string &signature) const {
    Function declared;
    check(TenonFunctionDeclare(handle_, signature.c_str(), &declared.handle_));
    return declared;
  }
  // Empty unless it is declared.
  std::optional<std::string> signature() const {
    Any text;
    check(TenonFunctionGetSignature(handle_, text.out()));
    return text.as<std::optional<std::string>>();
  }

  // A call whose number of arguments is known only at run time.
  Any apply(const std::vector<Any> &args) const {
    auto callee = [this](TVMFFIAny *views, int32_t count, TVMFFIAny *result) {
      return TVMFFIFunctionCall(handle_, views, count, result);
    };
    std::vector<TVMFFIAny> views;
    views.reserve(args.size());
    for (const Any &arg : args) views.push_back(arg.raw());
    return detail::call_strided(callee, views.data(), views.size());
  }
  template <class... Args> Any operator()(const Args &...args) const {
    auto callee = [this](TVMFFIAny *views, int32_t count, TVMFFIAny *result) {
      return TVMFFIFunctionCall(handle_, views, count, result);
    };
    return detail::call_with(callee, detail::hold(args)...);
  }
};

class Module : public Object {
 public:
  static constexpr int32_t kTypeIndex = kTVMFFIModule;
  using Object::Object;

  static Module load(const std::string &path) {
    Module module;
    check(TenonModuleLoad(path.c_str(), &module.handle_));
    return module;
  }
  // Throws if neither the module nor its imports have this function.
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
  return detail::text(tenon_detail_type_name(TenonAnyObject(handle_).type_index));
}

// A reflected type's fields and methods; see `TenonTypeDescribe`.
inline Map describe_type(std::string_view type_key) {
  TVMFFIObjectHandle description = nullptr;
  check(TenonTypeDescribe(std::string(type_key).c_str(), &description));
  return Map(description);
}

}  // namespace tenon

// Exports a function or lambda as the kernel `name`, with its types. Arguments are checked
// against its parameters, and an exception becomes the caller's error.
#define TENON_EXPORT(name, ...)                                                \
  TENON_KERNEL(name) {                                                         \
    return ::tenon::detail::call_typed(__VA_ARGS__, args, num_args, result);   \
  }                                                                            \
  TENON_KERNEL(_metadata_##name) { return ::tenon::detail::describe_typed(__VA_ARGS__, result); } \
  static_assert(true, "takes the semicolon")

#include "device.hpp"
#include "weights.hpp"

#endif  // TENON_TENON_HPP_
