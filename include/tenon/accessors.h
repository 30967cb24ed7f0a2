// The bodies of built-in objects, under TVM FFI's names. None of these checks the object's type.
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

TENON_BODY_ACCESSOR_(TVMFFIByteArray, TVMFFIBytesGetByteArrayPtr)  // a String or Bytes
TENON_BODY_ACCESSOR_(TVMFFIErrorCell, TVMFFIErrorGetCellPtr)
TENON_BODY_ACCESSOR_(TVMFFIFunctionCell, TVMFFIFunctionGetCellPtr)
TENON_BODY_ACCESSOR_(TVMFFIOpaqueObjectCell, TVMFFIOpaqueObjectGetCellPtr)
TENON_BODY_ACCESSOR_(TVMFFIShapeCell, TVMFFIShapeGetCellPtr)
TENON_BODY_ACCESSOR_(DLTensor, TVMFFITensorGetDLTensorPtr)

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
