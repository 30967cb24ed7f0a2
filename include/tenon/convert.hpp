// Conversions between C++'s types and the ABI's values. Part of tenon.hpp.
//
// To pass a C++ value, `hold` copies it if it must, and `view` gives the `TVMFFIAny` that borrows
// the result. `cast` goes the other way.
#ifndef TENON_CONVERT_HPP_
#define TENON_CONVERT_HPP_

#include <array>
#include <tuple>

#include "containers.hpp"
#include "tensor.hpp"

namespace tenon {
namespace detail {

template <class T> constexpr bool is_vector = false;
template <class T> constexpr bool is_vector<std::vector<T>> = true;
template <class T> constexpr bool is_tuple = false;
template <class... T> constexpr bool is_tuple<std::tuple<T...>> = true;
template <class T, class U> constexpr bool is_tuple<std::pair<T, U>> = true;
template <class T, size_t N> constexpr bool is_tuple<std::array<T, N>> = true;
// Whether a tensor's elements convert to this pointer. A `char *` is a string instead.
template <class T> constexpr bool is_element_pointer = false;
template <class T>
constexpr bool is_element_pointer<T *> = has_dtype<T> && !std::is_same_v<const T, const char>;

// The ABI's name for the values that `T` takes, for schemas and messages.
template <class T> const char *type_name() {
  if constexpr (std::is_void_v<T>) return "None";
  else if constexpr (std::is_same_v<T, bool>) return "bool";
  else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) return "int";
  else if constexpr (std::is_floating_point_v<T> || is_float16<T>) return "float";
  else if constexpr (is_string<T> || std::is_same_v<T, const char *>) return "ffi.String";
  else if constexpr (is_element_pointer<T>) return "ffi.Tensor";
  else if constexpr (std::is_pointer_v<T>) return "void*";
  else if constexpr (is_vector<T> || is_tuple<T>) return "ffi.Array";
  else if constexpr (std::is_same_v<T, DLDataType>) return "DataType";
  else if constexpr (std::is_same_v<T, DLDevice>) return "Device";
  else if constexpr (std::is_same_v<T, TensorView>) return "ffi.Tensor";
  else if constexpr (!std::is_base_of_v<Object, T>) return "Any";
  else return TVMFFIGetTypeInfo(T::kTypeIndex)->type_key.data;
}

// An Array of the items of a vector or a tuple.
template <class T> Array array_of(const T &values) {
  std::vector<Any> items;
  if constexpr (is_vector<T>) {
    items.reserve(values.size());
    for (const auto &item : values) items.emplace_back(item);
  } else {
    std::apply([&](const auto &...item) { (items.emplace_back(item), ...); }, values);
  }
  return Array::of(items);
}

// A reference to `value` if `view` can borrow it, and otherwise an owned copy that `view` can.
template <class T> decltype(auto) hold(const T &value) {
  if constexpr (is_string<T> || is_uint64<T>) return Any(value);
  else if constexpr (is_optional<T>) return value ? Any(*value) : Any();
  else if constexpr (std::is_enum_v<T>) return Any(static_cast<std::underlying_type_t<T>>(value));
  else if constexpr (is_vector<T> || is_tuple<T>) return array_of(value);
  else return (value);  // The parentheses make the result a reference.
}

// A value that borrows the result of `hold`.
template <class T> TVMFFIAny view(const T &value) {
  if constexpr (std::is_same_v<T, Any>) return value.raw();
  else if constexpr (std::is_same_v<T, TVMFFIAny>) return value;
  else if constexpr (std::is_same_v<T, std::nullptr_t>) return TenonAnyNone();
  else if constexpr (std::is_same_v<T, std::nullopt_t>) return TenonAnyNone();
  else if constexpr (std::is_same_v<T, bool>) return TenonAnyBool(value);
  else if constexpr (std::is_integral_v<T>) return TenonAnyInt(static_cast<int64_t>(value));
  else if constexpr (std::is_floating_point_v<T>) return TenonAnyFloat(static_cast<double>(value));
  else if constexpr (is_float16<T>) return TenonAnyFloat(static_cast<double>(value));
  else if constexpr (std::is_convertible_v<T, const char *>) return TenonAnyString(value);
  else if constexpr (std::is_same_v<T, DLDataType>) return TenonAnyDataType(value);
  else if constexpr (std::is_same_v<T, DLDevice>) return TenonAnyDevice(value);
  else if constexpr (std::is_same_v<T, DLTensor>) return TenonAnyDLTensor(&value);
  else if constexpr (std::is_convertible_v<T, const DLTensor *>) return TenonAnyDLTensor(value);
  else if constexpr (std::is_same_v<T, TensorView>) return TenonAnyDLTensor(&*value);
  else if constexpr (std::is_pointer_v<T>) {
    return TenonAnyPointer(const_cast<void *>(static_cast<const void *>(value)));
  } else {
    static_assert(std::is_base_of_v<Object, T>, "this type cannot be passed to a function");
    return TenonAnyObject(value.handle());
  }
}

// Throws an error about the argument at this position, or about a lone value if it is negative.
[[noreturn]] inline void refuse(const char *kind, int argument, const std::string &why) {
  std::string subject = argument < 0 ? "the value" : "argument " + std::to_string(argument);
  throw Error(kind, subject + " " + why);
}

// Whether the handle class for the type `wanted` can hold an object of the type `found`.
constexpr bool accepts(int32_t wanted, int32_t found) {
  // A type with no fixed index, such as Stream, is checked by the C functions that take it.
  if (wanted == kTVMFFIObject) return found >= kTVMFFIObject;
  if (wanted == kTVMFFIArray && (found == kTVMFFIList || found == kTVMFFIShape)) return true;
  if (wanted == kTVMFFIMap && found == kTVMFFIDict) return true;
  return found == wanted;
}

template <class T> [[noreturn]] void refuse_type(int32_t type_index, int argument) {
  std::string found(text(tenon_detail_type_name(type_index)));
  refuse("TypeError", argument, "must be " + std::string(type_name<T>()) + ", not " + found);
}

inline bool is_int(const TVMFFIAny &any) {
  return any.type_index == kTVMFFIInt || any.type_index == kTVMFFIBool;
}

template <class T> T cast_integer(const TVMFFIAny &any, int argument) {
  if (is_int(any)) {
    T narrow = static_cast<T>(any.v_int64);
    bool keeps_bits = static_cast<int64_t>(narrow) == any.v_int64;
    bool keeps_sign = (narrow > 0) == (any.v_int64 > 0);
    if (keeps_bits && keeps_sign) return narrow;
    refuse("ValueError", argument, "is out of range: " + std::to_string(any.v_int64));
  }
  if (any.type_index != kTVMFFIBigInt) refuse_type<T>(any.type_index, argument);
  size_t count;
  const uint64_t *words = tenon_detail_words(&any, &count);
  if (is_uint64<T> && count == 2 && words[1] == 0) return static_cast<T>(words[0]);
  refuse("ValueError", argument, "is out of range");
}

template <class T> T cast_float(const TVMFFIAny &any, int argument) {
  if (any.type_index == kTVMFFIFloat) return static_cast<T>(any.v_float64);
  if (is_int(any)) return static_cast<T>(any.v_int64);
  if (any.type_index != kTVMFFIBigInt) refuse_type<T>(any.type_index, argument);
  double nearest = tenon_detail_big_to_double(&any);
  if (__builtin_isinf(nearest)) refuse("ValueError", argument, "is too large for a float");
  return static_cast<T>(nearest);
}

inline TensorView cast_tensor_view(const TVMFFIAny &any, int argument) {
  const DLTensor *tensor = TenonAnyGetTensor(&any);
  if (!tensor) refuse_type<TensorView>(any.type_index, argument);
  int64_t count = TenonDLTensorCount(tensor);
  if (count < 0) refuse("ValueError", argument, "has an invalid shape");
  if (count > 0 && !tensor->data) refuse("ValueError", argument, "has elements but NULL data");
  return *tensor;
}

template <class T> T cast_item(const Array &array, int64_t position, int argument) {
  static_assert(!std::is_same_v<T, std::string_view> &&
                    !std::is_same_v<T, std::optional<std::string_view>>,
                "a short string lies in the item's own copy: take a std::string");
  try {
    return cast<T>(array[position].raw());
  } catch (const Error &error) {
    std::string why = "has a wrong item " + std::to_string(position) + ": ";
    refuse(std::string(error.kind()).c_str(), argument, why + std::string(error.message()));
  }
}

template <class T> T cast_vector(const Array &array, int argument) {
  T items;
  for (int64_t position = 0, size = array.size(); position < size; ++position) {
    items.push_back(cast_item<typename T::value_type>(array, position, argument));
  }
  return items;
}

template <class T, size_t... I>
T cast_tuple(const Array &array, int argument, std::index_sequence<I...>) {
  if (array.size() != int64_t{sizeof...(I)}) {
    std::string wanted = std::to_string(sizeof...(I));
    std::string found = std::to_string(array.size());
    refuse("ValueError", argument, "must have " + wanted + " items, not " + found);
  }
  return T{cast_item<std::tuple_element_t<I, T>>(array, I, argument)...};
}

template <class T> T *cast_elements(const TVMFFIAny &any, int argument) {
  TensorView tensor = cast_tensor_view(any, argument);
  if (tensor.dtype() != dtype_of<T>()) {
    std::string names = dtype_name(dtype_of<T>()) + ", not " + dtype_name(tensor.dtype());
    refuse("TypeError", argument, "must have dtype " + names);
  }
  if (!TenonDLTensorIsContiguous(&*tensor)) refuse("ValueError", argument, "must be contiguous");
  return static_cast<T *>(TenonDLTensorData(&*tensor));
}

// Converts a borrowed value to `T`, or throws. `argument` is its position in a call, or -1.
template <class T> T cast(const TVMFFIAny &value, int argument) {
  const TVMFFIAny any = tenon_detail_resolve(&value);
  if constexpr (std::is_same_v<T, Any>) {
    return Any(any);
  } else if constexpr (is_optional<T>) {
    if (any.type_index == kTVMFFINone) return std::nullopt;
    return cast<typename T::value_type>(value, argument);
  } else if constexpr (std::is_enum_v<T>) {
    return static_cast<T>(cast<std::underlying_type_t<T>>(value, argument));
  } else if constexpr (is_float16<T>) {
    return T(cast<float>(value, argument));
  } else if constexpr (is_vector<T>) {
    return cast_vector<T>(cast<Array>(value, argument), argument);
  } else if constexpr (is_tuple<T>) {
    auto positions = std::make_index_sequence<std::tuple_size_v<T>>();
    return cast_tuple<T>(cast<Array>(value, argument), argument, positions);
  } else if constexpr (std::is_same_v<T, bool>) {
    if (is_int(any)) return any.v_int64 != 0;
  } else if constexpr (std::is_integral_v<T>) {
    return cast_integer<T>(any, argument);
  } else if constexpr (std::is_floating_point_v<T>) {
    return cast_float<T>(any, argument);
  } else if constexpr (is_string<T>) {
    // A short string lies inside `value`, which outlives the local copy.
    TVMFFIByteArray found = TenonAnyGetText(&value);
    if (found.data) return T(text(found));
  } else if constexpr (std::is_pointer_v<T>) {
    static_assert(!std::is_same_v<T, const char *>, "take a std::string_view");
    if (any.type_index == kTVMFFINone) return nullptr;
    if (any.type_index == kTVMFFIOpaquePtr) return static_cast<T>(any.v_ptr);
    if constexpr (is_element_pointer<T>) {
      return cast_elements<std::remove_pointer_t<T>>(any, argument);
    }
  } else if constexpr (std::is_same_v<T, DLDataType>) {
    if (any.type_index == kTVMFFIDataType) return any.v_dtype;
  } else if constexpr (std::is_same_v<T, DLDevice>) {
    if (any.type_index == kTVMFFIDevice) return any.v_device;
  } else if constexpr (std::is_same_v<T, TensorView>) {
    return cast_tensor_view(any, argument);
  } else {
    static_assert(std::is_base_of_v<Object, T>, "a value cannot be converted to this type");
    if (accepts(T::kTypeIndex, any.type_index)) {
      TVMFFIObjectIncRef(any.v_obj);
      return T(any.v_obj);
    }
  }
  refuse_type<T>(any.type_index, argument);
}

}  // namespace detail
}  // namespace tenon

#endif  // TENON_CONVERT_HPP_
