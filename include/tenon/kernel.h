// For kernels written in C: macros that export and declare a function, and checks for the arguments
// of one with no signature. A kernel that uses only these calls nothing of Tenon's own, so it
// runs on TVM FFI too.
//
// Each check returns 0, or -1 with an error that gives the argument's position and `name`.
// Call `TenonArgCount` first: the others trust `index`. What they unpack is borrowed for the call.
#ifndef TENON_KERNEL_H_
#define TENON_KERNEL_H_

#include "device_guard.h"
#include "errors.h"
#include "values.h"

#ifdef __cplusplus
#define TENON_EXPORT_ extern "C" TVM_FFI_DLL_EXPORT
#else
#define TENON_EXPORT_ TVM_FFI_DLL_EXPORT
#endif

#define TENON_PARAMETERS_                                                                     \
  void *tenon_handle_ __attribute__((unused)), const TVMFFIAny *args __attribute__((unused)), \
      int32_t num_args __attribute__((unused)), TVMFFIAny *result __attribute__((unused))

#ifdef TENON_GPU_
#define TENON_KERNEL(name)                                                                        \
  static int tenon_kernel_##name(TENON_PARAMETERS_);                                              \
  TENON_EXPORT_ int __tvm_ffi_##name(TENON_PARAMETERS_) {                                         \
    return tenon_detail_call_on_device(tenon_kernel_##name, tenon_handle_, args, num_args, result); \
  }                                                                                               \
  static int tenon_kernel_##name(TENON_PARAMETERS_)
#else
// Starts the definition of the function that hosts find as `name`. Its body sees `args`,
// `num_args` and `result`, and returns 0, or -1 with an error raised. Under nvcc and hipcc, the
// device of its first GPU tensor is current while it runs.
#define TENON_KERNEL(name)                               \
  TENON_EXPORT_ int __tvm_ffi_##name(TENON_PARAMETERS_); \
  TENON_EXPORT_ int __tvm_ffi_##name(TENON_PARAMETERS_)
#endif

// Declares what the kernel `name` takes, as in "x: float32[n], out y: float32[n], eps: float = 1".
// Tenon then refuses a wrong call before the kernel runs; TVM FFI's own library does not.
// It refers to the kernel, so a library with a misspelt `name` does not load.
#define TENON_SIGNATURE(name, text)                                                    \
  TENON_KERNEL(_signature_##name) {                                                    \
    TVMFFIByteArray tenon_text_ = TenonByteArray(text);                                \
    return TVMFFIStringFromByteArray(&tenon_text_, result);                            \
  }                                                                                    \
  TENON_EXPORT_ int __tvm_ffi_##name(void *, const TVMFFIAny *, int32_t, TVMFFIAny *); \
  static TVMFFISafeCallType tenon_declared_##name __attribute__((used)) = __tvm_ffi_##name

// The address of a tensor argument's first element, or NULL if an optional tensor is None.
static inline void *TenonAnyGetData(const TVMFFIAny *value) {
  const DLTensor *tensor = TenonAnyGetTensor(value);
  return tensor ? TenonDLTensorData(tensor) : NULL;
}

// Reads an argument that is declared as a float. It also converts an int, which Tenon does before
// the call, but TVM FFI does not.
static inline double TenonAnyGetFloat(const TVMFFIAny *value) {
  return value->type_index == kTVMFFIFloat ? value->v_float64 : (double)value->v_int64;
}

// For `ndim` in the tensor checks: accept any.
#define TENON_ANY_NDIM (-1)
// For `device_type` in the tensor checks: accept any.
#define TENON_ANY_DEVICE (-1)
// For `dtype` in the tensor checks: accept any.
#define TENON_ANY_DTYPE TenonDataType(0, 0)

static inline TVMFFIByteArray tenon_detail_type_name(int32_t type_index) {
  const TVMFFITypeInfo *info;
  if (type_index == kTVMFFIRawStr || type_index == kTVMFFISmallStr) type_index = kTVMFFIStr;
  if (type_index == kTVMFFIByteArrayPtr || type_index == kTVMFFISmallBytes) {
    type_index = kTVMFFIBytes;
  }
  info = TVMFFIGetTypeInfo(type_index);
  return info ? info->type_key : TenonByteArray("an unknown type");
}

static inline int tenon_detail_wrong_type(const TVMFFIAny *args, int32_t index, const char *name,
                                          int32_t type_index) {
  TVMFFIByteArray wanted = tenon_detail_type_name(type_index);
  TVMFFIByteArray found = tenon_detail_type_name(tenon_detail_resolve(&args[index]).type_index);
  if (found.data == wanted.data) found = TenonByteArray("a malformed one");
  return TenonErrorRaise("TypeError", "argument %d (%s) must be %.*s, not %.*s", (int)index, name,
                         (int)wanted.size, wanted.data, (int)found.size, found.data);
}

// Checks that the call has `wanted` arguments.
static inline int TenonArgCount(int32_t num_args, int32_t wanted) {
  if (num_args == wanted) return 0;
  return TenonErrorRaise("TypeError", "expected %d argument%s, not %d", (int)wanted,
                         wanted == 1 ? "" : "s", (int)num_args);
}

// Unpacks an int or a bool. An integer that `int64_t` cannot hold is a ValueError.
static inline int TenonArgInt(const TVMFFIAny *args, int32_t index, const char *name,
                              int64_t *out) {
  if (args[index].type_index == kTVMFFIInt || args[index].type_index == kTVMFFIBool) {
    *out = args[index].v_int64;
    return 0;
  }
  if (tenon_detail_resolve(&args[index]).type_index == kTVMFFIBigInt) {
    return TenonErrorRaise("ValueError", "argument %d (%s) is out of range for int64", (int)index,
                           name);
  }
  return tenon_detail_wrong_type(args, index, name, kTVMFFIInt);
}

// The two's-complement words of a BigInt, the lowest first. Their count follows the header.
static inline const uint64_t *tenon_detail_words(const TVMFFIAny *big, size_t *count) {
  const uint64_t *body = (const uint64_t *)(const void *)(big->v_obj + 1);
  *count = (size_t)body[0];
  return body + 1;
}

// The nearest double to a BigInt, or an infinity.
static inline double tenon_detail_big_to_double(const TVMFFIAny *big) {
  __extension__ typedef __int128 Wide;
  size_t count;
  const uint64_t *words = tenon_detail_words(big, &count);
  uint64_t low;
  int64_t high;
  double scale = 1;
  if (count < 2) return count ? (double)(int64_t)words[0] : 0;
  // The top two words decide it, with a sticky bit for the rest so that it rounds once.
  low = words[count - 2];
  for (size_t at = 0; at < count - 2; ++at) {
    low |= words[at] != 0;
    scale *= 18446744073709551616.0;  // 2^64
  }
  high = (int64_t)words[count - 1];
  return (double)(high * ((Wide)1 << 64) + low) * scale;
}

// Unpacks a float, a bool, or an int of any size that a double can hold.
static inline int TenonArgFloat(const TVMFFIAny *args, int32_t index, const char *name,
                                double *out) {
  if (args[index].type_index == kTVMFFIFloat) {
    *out = args[index].v_float64;
  } else if (args[index].type_index == kTVMFFIInt || args[index].type_index == kTVMFFIBool) {
    *out = (double)args[index].v_int64;
  } else if (tenon_detail_resolve(&args[index]).type_index == kTVMFFIBigInt) {
    TVMFFIAny big = tenon_detail_resolve(&args[index]);
    *out = tenon_detail_big_to_double(&big);
    if (__builtin_isinf(*out)) {
      return TenonErrorRaise("ValueError", "argument %d (%s) is too large for a float", (int)index,
                             name);
    }
  } else {
    return tenon_detail_wrong_type(args, index, name, kTVMFFIFloat);
  }
  return 0;
}

// Unpacks a string or bytes, in any of their forms.
static inline int TenonArgText(const TVMFFIAny *args, int32_t index, const char *name,
                               TVMFFIByteArray *out) {
  *out = TenonAnyGetText(&args[index]);
  return out->data ? 0 : tenon_detail_wrong_type(args, index, name, kTVMFFIStr);
}

// Checks for the type `type_index`, such as kTVMFFIFunction or kTVMFFIDevice, or one derived from
// it. `*out` is a borrowed value whose `v_obj`, `v_device` or the like can be read.
static inline int TenonArgValue(const TVMFFIAny *args, int32_t index, const char *name,
                                int32_t type_index, TVMFFIAny *out) {
  *out = tenon_detail_resolve(&args[index]);
  if (out->type_index == type_index) return 0;
  if (type_index >= kTVMFFIObject && out->type_index > type_index) {
    const TVMFFITypeInfo *info = TVMFFIGetTypeInfo(out->type_index);
    for (int32_t depth = 0; info && depth < info->type_depth; ++depth) {
      if (info->type_ancestors[depth]->type_index == type_index) return 0;
    }
  }
  return tenon_detail_wrong_type(args, index, name, type_index);
}

static inline int tenon_detail_wrong_dtype(int32_t index, const char *name, DLDataType wanted,
                                           DLDataType found) {
  TVMFFIAny wanted_name = TenonAnyNone();
  TVMFFIAny found_name = TenonAnyNone();
  if (TVMFFIDataTypeToString(&wanted, &wanted_name) == 0 &&
      TVMFFIDataTypeToString(&found, &found_name) == 0) {
    TVMFFIByteArray first = TenonAnyGetText(&wanted_name);
    TVMFFIByteArray second = TenonAnyGetText(&found_name);
    tenon_detail_raise("TypeError", "argument %d (%s) must have dtype %.*s, not %.*s", (int)index,
                       name, (int)first.size, first.data, (int)second.size, second.data);
  } else {
    tenon_detail_raise("TypeError", "argument %d (%s) must have dtype code %d, not %d", (int)index,
                       name, wanted.code, found.code);
  }
  // TVM FFI has no `TenonAnyRelease`.
  if (wanted_name.type_index >= kTVMFFIObject) TVMFFIObjectDecRef(wanted_name.v_obj);
  if (found_name.type_index >= kTVMFFIObject) TVMFFIObjectDecRef(found_name.v_obj);
  return -1;
}

static inline const char *tenon_detail_device_name(int32_t device_type) {
  switch (device_type) {
    case kDLCPU: return "cpu";
    case kDLCUDA: return "cuda";
    case kDLCUDAHost: return "cuda_host";
    case kDLCUDAManaged: return "cuda_managed";
    case kDLROCM: return "rocm";
    case kDLROCMHost: return "rocm_host";
    default: return "another device";
  }
}

// Unpacks a valid tensor of this dtype, number of dimensions and device type, with any strides.
// `(*out)->strides` may be NULL, which means compact and row-major.
static inline int TenonArgStridedTensor(const TVMFFIAny *args, int32_t index, const char *name,
                                        DLDataType dtype, int32_t ndim, int32_t device_type,
                                        DLTensor **out) {
  DLTensor *tensor = TenonAnyGetTensor(&args[index]);
  int64_t count;
  if (!tensor) return tenon_detail_wrong_type(args, index, name, kTVMFFITensor);
  count = TenonDLTensorCount(tensor);
  if (count < 0) {
    return TenonErrorRaise("ValueError", "argument %d (%s) has an invalid shape", (int)index, name);
  }
  if (count > 0 && !tensor->data) {
    return TenonErrorRaise("ValueError", "argument %d (%s) has elements but NULL data", (int)index,
                           name);
  }
  if (dtype.bits && memcmp(&dtype, &tensor->dtype, sizeof dtype)) {
    return tenon_detail_wrong_dtype(index, name, dtype, tensor->dtype);
  }
  if (ndim != TENON_ANY_NDIM && tensor->ndim != ndim) {
    return TenonErrorRaise("ValueError", "argument %d (%s) must have ndim %d, not %d", (int)index,
                           name, (int)ndim, (int)tensor->ndim);
  }
  if (device_type != TENON_ANY_DEVICE && (int32_t)tensor->device.device_type != device_type) {
    return TenonErrorRaise("ValueError",
                           "argument %d (%s) must be on %s (type %d), not %s (type %d)", (int)index,
                           name, tenon_detail_device_name(device_type), (int)device_type,
                           tenon_detail_device_name((int32_t)tensor->device.device_type),
                           (int)tensor->device.device_type);
  }
  *out = tensor;
  return 0;
}

// As `TenonArgStridedTensor`, and the tensor must be contiguous.
static inline int TenonArgTensor(const TVMFFIAny *args, int32_t index, const char *name,
                                 DLDataType dtype, int32_t ndim, int32_t device_type,
                                 DLTensor **out) {
  if (TenonArgStridedTensor(args, index, name, dtype, ndim, device_type, out)) return -1;
  if (TenonDLTensorIsContiguous(*out)) return 0;
  return TenonErrorRaise("ValueError", "argument %d (%s) must be contiguous", (int)index, name);
}

// Checks the extent of one axis of a tensor that one of the two tensor checks has accepted.
static inline int TenonArgExtent(const TVMFFIAny *args, int32_t index, const char *name,
                                 int32_t axis, int64_t extent) {
  const DLTensor *tensor = TenonAnyGetTensor(&args[index]);
  if (!tensor) return tenon_detail_wrong_type(args, index, name, kTVMFFITensor);
  if (axis < 0 || axis >= tensor->ndim) {
    return TenonErrorRaise("ValueError", "argument %d (%s) has no axis %d", (int)index, name,
                           (int)axis);
  }
  if (tensor->shape[axis] == extent) return 0;
  return TenonErrorRaise("ValueError", "argument %d (%s) must have shape[%d] = %lld, not %lld",
                         (int)index, name, (int)axis, (long long)extent,
                         (long long)tensor->shape[axis]);
}

#endif  // TENON_KERNEL_H_
