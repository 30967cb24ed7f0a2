// Inline functions that make and read values and tensor descriptions. None allocates or fails.
//
// The values that they make own nothing, so they can be passed as arguments and need no release.
#ifndef TENON_VALUES_H_
#define TENON_VALUES_H_

#include <string.h>

#include "c_api.h"

// Borrows a string that ends in NUL. NULL gives no bytes.
static inline TVMFFIByteArray TenonByteArray(const char *text) {
  TVMFFIByteArray bytes;
  bytes.data = text;
  bytes.size = text ? strlen(text) : 0;
  return bytes;
}

// A scalar element type: `TenonDataType(kDLFloat, 32)` is float32.
static inline DLDataType TenonDataType(int code, int bits) {
  DLDataType dtype;
  dtype.code = (uint8_t)code;
  dtype.bits = (uint8_t)bits;
  dtype.lanes = 1;
  return dtype;
}

// Describes compact, row-major memory on the CPU; change `device` for memory elsewhere. It borrows
// `data` and `shape`, and leaves `strides` NULL, which suits a prototype or `TenonTensorWrap`.
// Prebuilt kernels read strides unchecked, so give them a `TenonDLTensorStrided` instead.
static inline DLTensor TenonDLTensor(void *data, DLDataType dtype, int32_t ndim,
                                     const int64_t *shape) {
  DLTensor tensor;
  memset(&tensor, 0, sizeof tensor);
  tensor.data = data;
  tensor.device.device_type = kDLCPU;
  tensor.ndim = ndim;
  tensor.dtype = dtype;
  tensor.shape = (int64_t *)(uintptr_t)shape;
  return tensor;
}

// As `TenonDLTensor`, with strides. It writes them to `strides`, an array of `ndim` values, which
// the result also borrows.
static inline DLTensor TenonDLTensorStrided(void *data, DLDataType dtype, int32_t ndim,
                                            const int64_t *shape, int64_t *strides) {
  DLTensor tensor = TenonDLTensor(data, dtype, ndim, shape);
  uint64_t step = 1;
  for (int32_t axis = ndim - 1; axis >= 0; --axis) {
    strides[axis] = (int64_t)step;
    step *= (uint64_t)shape[axis];
  }
  tensor.strides = strides;
  return tensor;
}

// The address of the first element.
static inline void *TenonDLTensorData(const DLTensor *tensor) {
  return (void *)((uintptr_t)tensor->data + (uintptr_t)tensor->byte_offset);
}

// The number of elements, or -1 if the shape is missing, negative or too large to count, or has
// more than 1024 dimensions.
static inline int64_t TenonDLTensorCount(const DLTensor *tensor) {
  int64_t count = 1;
  int empty = 0;
  int overflow = 0;
  if ((uint32_t)tensor->ndim > 1024 || (tensor->ndim > 0 && !tensor->shape)) return -1;
  for (int32_t axis = 0; axis < tensor->ndim; ++axis) {
    if (tensor->shape[axis] < 0) return -1;
    empty |= tensor->shape[axis] == 0;
    overflow |= __builtin_mul_overflow(count, tensor->shape[axis], &count);
  }
  if (empty) return 0;
  return overflow ? -1 : count;
}

// Whether the elements are compact and row-major. The stride of an axis of extent 1 does not matter.
static inline int TenonDLTensorIsContiguous(const DLTensor *tensor) {
  int64_t count = TenonDLTensorCount(tensor);
  int64_t step = 1;
  if (count < 0) return 0;
  if (count == 0 || !tensor->strides) return 1;
  for (int32_t axis = tensor->ndim - 1; axis >= 0; --axis) {
    if (tensor->shape[axis] != 1 && tensor->strides[axis] != step) return 0;
    step *= tensor->shape[axis];
  }
  return 1;
}

// Makes None, which is also what a result must hold before a call.
static inline TVMFFIAny TenonAnyNone(void) {
  TVMFFIAny any;
  any.type_index = kTVMFFINone;
  any.zero_padding = 0;
  any.v_int64 = 0;
  return any;
}

// Makes an int.
static inline TVMFFIAny TenonAnyInt(int64_t value) {
  TVMFFIAny any = TenonAnyNone();
  any.type_index = kTVMFFIInt;
  any.v_int64 = value;
  return any;
}

// Makes a bool, which is true unless `value` is 0.
static inline TVMFFIAny TenonAnyBool(int value) {
  TVMFFIAny any = TenonAnyInt(value != 0);
  any.type_index = kTVMFFIBool;
  return any;
}

// Makes a float.
static inline TVMFFIAny TenonAnyFloat(double value) {
  TVMFFIAny any = TenonAnyNone();
  any.type_index = kTVMFFIFloat;
  any.v_float64 = value;
  return any;
}

// Makes a dtype value.
static inline TVMFFIAny TenonAnyDataType(DLDataType value) {
  TVMFFIAny any = TenonAnyNone();
  any.type_index = kTVMFFIDataType;
  any.v_dtype = value;
  return any;
}

// Makes a device value.
static inline TVMFFIAny TenonAnyDevice(DLDevice value) {
  TVMFFIAny any = TenonAnyNone();
  any.type_index = kTVMFFIDevice;
  any.v_device = value;
  return any;
}

// Makes an opaque pointer.
static inline TVMFFIAny TenonAnyPointer(void *value) {
  TVMFFIAny any = TenonAnyNone();
  any.type_index = kTVMFFIOpaquePtr;
  any.v_ptr = value;
  return any;
}

static inline TVMFFIAny tenon_detail_borrow(int32_t type_index, const void *address) {
  TVMFFIAny any = TenonAnyNone();
  if (address) any.type_index = type_index;
  any.v_c_str = (const char *)address;
  return any;
}

// Borrows a C string. NULL gives None. To return a string from a kernel, copy it with
// `TVMFFIStringFromByteArray` instead.
static inline TVMFFIAny TenonAnyString(const char *text) {
  return tenon_detail_borrow(kTVMFFIRawStr, text);
}

// Borrows an array of bytes. NULL gives None.
static inline TVMFFIAny TenonAnyBytes(const TVMFFIByteArray *bytes) {
  return tenon_detail_borrow(kTVMFFIByteArrayPtr, bytes);
}

// Borrows a tensor's description, as a bare `DLTensor*`. NULL gives None.
static inline TVMFFIAny TenonAnyDLTensor(const DLTensor *tensor) {
  return tenon_detail_borrow(kTVMFFIDLTensorPtr, tensor);
}

// Borrows an object, without adding a reference. NULL gives None. A kernel that stores this value in
// its result hands its own reference to the caller.
static inline TVMFFIAny TenonAnyObject(TVMFFIObjectHandle object) {
  if (!object) return TenonAnyNone();
  return tenon_detail_borrow(TVMFFIObjectGetTypeIndex(object), object);
}

// A caller may pass an object by the address of its handle; this gives the object, borrowed.
// A NULL object gives None.
static inline TVMFFIAny tenon_detail_resolve(const TVMFFIAny *value) {
  if (value->type_index >= kTVMFFIObject && !value->v_obj) return TenonAnyNone();
  if (value->type_index != kTVMFFIObjectRValueRef) return *value;
  return TenonAnyObject(value->v_ptr ? *(TVMFFIObjectHandle *)value->v_ptr : NULL);
}

// The content of a string or of bytes, in any of their forms; `data` is NULL for any other value.
// A short text lies inside `*value`, so the answer lasts only while `*value` stays where it is.
static inline TVMFFIByteArray TenonAnyGetText(const TVMFFIAny *value) {
  TVMFFIAny any = tenon_detail_resolve(value);
  TVMFFIByteArray text = TenonByteArray(NULL);
  switch (any.type_index) {
    case kTVMFFISmallStr:
    case kTVMFFISmallBytes:
      if (value->small_str_len >= sizeof value->v_bytes) return text;
      return TVMFFISmallBytesGetContentByteArray(value);
    case kTVMFFIRawStr:
      return TenonByteArray(any.v_c_str);
    case kTVMFFIByteArrayPtr:
      if (!any.v_ptr) return text;
      text = *(const TVMFFIByteArray *)any.v_ptr;
      break;
    case kTVMFFIStr:
    case kTVMFFIBytes:
      text = *TVMFFIBytesGetByteArrayPtr(any.v_obj);
      break;
    default:
      return text;
  }
  return text.size ? text : TenonByteArray("");
}

// The description of a tensor object or of a bare `DLTensor*`; NULL for any other value.
static inline DLTensor *TenonAnyGetTensor(const TVMFFIAny *value) {
  TVMFFIAny any = tenon_detail_resolve(value);
  if (any.type_index == kTVMFFIDLTensorPtr) return (DLTensor *)any.v_ptr;
  if (any.type_index == kTVMFFITensor) return TVMFFITensorGetDLTensorPtr(any.v_obj);
  return NULL;
}

#endif  // TENON_VALUES_H_
