// Inline functions that reach the bodies of built-in objects, under TVM FFI's names. None of them
// checks the object's type.
#ifndef TENON_ACCESSORS_H_
#define TENON_ACCESSORS_H_

#include "c_api.h"

// TVM FFI's header, if it came first, has these already in C++, but not in C.
#if defined(TENON_DECLARES_C_API_) || !defined(__cplusplus)

#ifdef __cplusplus
#define TENON_ACCESSOR_ inline
#else
#define TENON_ACCESSOR_ static inline
#endif

// Defines `name`, which gives the `Body` that follows an object's header.
#define TENON_BODY_ACCESSOR_(Body, name)                     \
  TENON_ACCESSOR_ Body *name(TVMFFIObjectHandle object) {    \
    return (Body *)(void *)((TVMFFIObject *)object + 1);     \
  }

// The content of a String or a Bytes object.
TENON_BODY_ACCESSOR_(TVMFFIByteArray, TVMFFIBytesGetByteArrayPtr)
// The kind, message and backtrace of an Error object.
TENON_BODY_ACCESSOR_(TVMFFIErrorCell, TVMFFIErrorGetCellPtr)
// The entry points of a Function object.
TENON_BODY_ACCESSOR_(TVMFFIFunctionCell, TVMFFIFunctionGetCellPtr)
// The handle that an opaque object holds for its host language.
TENON_BODY_ACCESSOR_(TVMFFIOpaqueObjectCell, TVMFFIOpaqueObjectGetCellPtr)
// The extents of a Shape object.
TENON_BODY_ACCESSOR_(TVMFFIShapeCell, TVMFFIShapeGetCellPtr)
// The description of a Tensor object.
TENON_BODY_ACCESSOR_(DLTensor, TVMFFITensorGetDLTensorPtr)

// The type index in an object's header.
TENON_ACCESSOR_ int32_t TVMFFIObjectGetTypeIndex(TVMFFIObjectHandle object) {
  const TVMFFIObject *header = (const TVMFFIObject *)object;
  return header->type_index;
}

// The text of a kTVMFFISmallStr or kTVMFFISmallBytes, which lies inside `*value`.
TENON_ACCESSOR_ TVMFFIByteArray TVMFFISmallBytesGetContentByteArray(const TVMFFIAny *value) {
  TVMFFIByteArray content;
  content.data = value->v_bytes;
  content.size = value->small_str_len;
  return content;
}

// Makes a `DLDevice` from a device type and an id.
TENON_ACCESSOR_ DLDevice TVMFFIDLDeviceFromIntPair(int32_t device_type, int32_t device_id) {
  DLDevice device;
  device.device_type = (DLDeviceType)device_type;
  device.device_id = device_id;
  return device;
}

#undef TENON_BODY_ACCESSOR_
#undef TENON_ACCESSOR_
#endif
#endif  // TENON_ACCESSORS_H_
