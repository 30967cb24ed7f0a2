/* Kernels that misbehave on request. Built with ERROR defined, `scale` is off by that factor. */
#include <signal.h>
#include <tenon/tenon.h>

#ifndef ERROR
#define ERROR 1.0f
#endif

static float *element(const DLTensor *vector, int64_t at) {
  return (float *)TenonDLTensorData(vector) + at * (vector->strides ? vector->strides[0] : 1);
}

/* scale(x, y, a): y = a * x, for vectors of any stride, in order of index. */
TENON_KERNEL(scale) {
  const DLTensor *x = TenonAnyGetTensor(&args[0]), *y = TenonAnyGetTensor(&args[1]);
  for (int64_t i = 0; i < x->shape[0]; ++i) {
    *element(y, i) = *element(x, i) * ((float)args[2].v_float64 * ERROR);
  }
  return 0;
}

/* poke(address, bytes, anything...): a stray write. */
TENON_KERNEL(poke) {
  TVMFFIByteArray bytes = TenonAnyGetText(&args[1]);
  memcpy(args[0].v_ptr, bytes.data, bytes.size);
  return 0;
}

/* Returns its last argument, which is no raw text. */
TENON_KERNEL(last) { return TVMFFIAnyViewToOwnedAny(&args[num_args - 1], result); }

/* apply(function, arguments...) */
TENON_KERNEL(apply) {
  return TVMFFIFunctionCall(args[0].v_obj, (TVMFFIAny *)args + 1, num_args - 1, result);
}

/* filled(x): a new vector of three times x. */
TENON_KERNEL(filled) {
  DLTensor prototype = TenonDLTensor(NULL, TenonDataType(kDLFloat, 32), 1, (int64_t[]){3});
  TVMFFIObjectHandle tensor;
  if (TenonTensorEmpty(&prototype, &tensor)) return -1;
  for (int i = 0; i < 3; ++i) *element(TVMFFITensorGetDLTensorPtr(tensor), i) = args[0].v_float64;
  *result = TenonAnyObject(tensor);
  return 0;
}

TENON_KERNEL(reciprocal) {
  *result = TenonAnyFloat(1 / args[0].v_float64);
  return 0;
}

TENON_KERNEL(refuse) { return TenonErrorRaise("KeyError", "no \"key\"\nhere"); }

TENON_KERNEL(leave_to_python) { return -2; }

/* crash_if(x): dies with no clean-up if x[0] is 13. */
TENON_KERNEL(crash_if) { return *element(TenonAnyGetTensor(&args[0]), 0) == 13 && raise(SIGKILL); }

static void mix(uint64_t *hash, const void *data, size_t size) {
  for (size_t i = 0; i < size; ++i) *hash = *hash * 1099511628211u + ((const uint8_t *)data)[i];
}

#define MIX(value) mix(hash, &(int64_t){value}, 8)

static void mix_value(uint64_t *hash, const TVMFFIAny *value, const void **first_object) {
  const DLTensor *tensor = TenonAnyGetTensor(value);
  TVMFFIByteArray text = TenonAnyGetText(value);
  int32_t type = value->type_index;
  MIX(type);
  if (tensor) {
    uint64_t flags = 0;
    if (type == kTVMFFITensor) TenonTensorGetFlags(value->v_obj, &flags);
    if (!*first_object) *first_object = value->v_ptr;
    MIX(*first_object == value->v_ptr), MIX(flags), MIX(tensor->byte_offset);
    mix(hash, &tensor->dtype, sizeof tensor->dtype);
    mix(hash, tensor->shape, 8 * tensor->ndim);
    if (tensor->strides) mix(hash, tensor->strides, 8 * tensor->ndim);
    if (TenonDLTensorCount(tensor)) mix(hash, TenonDLTensorData(tensor), 1);
  } else if (text.data) {
    mix(hash, text.data, text.size);
  } else if (type == kTVMFFIShape) {
    const TVMFFIShapeCell *shape = TVMFFIShapeGetCellPtr(value->v_obj);
    mix(hash, shape->data, 8 * shape->size);
  } else if (type >= kTVMFFIStaticObjectBegin) {
    TVMFFIObjectHandle keys = NULL;
    int64_t size = 0;
    TenonContainerSize(value->v_obj, &size);
    if (type == kTVMFFIMap || type == kTVMFFIDict) TenonMapKeys(value->v_obj, &keys);
    for (int64_t i = 0; i < size; ++i) {
      TVMFFIAny item, mapped = TenonAnyNone();
      TenonArrayGet(keys ? keys : value->v_obj, i, &item);
      if (keys) TenonMapGet(value->v_obj, &item, &mapped);
      mix_value(hash, &item, first_object), mix_value(hash, &mapped, first_object);
      TenonAnyRelease(&item), TenonAnyRelease(&mapped);
    }
    TVMFFIObjectDecRef(keys);
  } else {
    MIX(value->v_int64);
  }
}

/* A hash of all that a kernel can tell about its arguments, their addresses apart. */
TENON_KERNEL(fingerprint) {
  uint64_t hash = 0;
  const void *first_object = NULL;
  for (int32_t i = 0; i < num_args; ++i) mix_value(&hash, &args[i], &first_object);
  *result = TenonAnyInt((int64_t)hash);
  return 0;
}

TENON_KERNEL(misalignment) {
  *result = TenonAnyInt((uintptr_t)TenonDLTensorData(TenonAnyGetTensor(&args[0])) % 256);
  return 0;
}

/* store(x, i, anything...): clears the float that is i places from x's first, wherever that is. */
TENON_KERNEL(store) {
  ((float *)TenonDLTensorData(TenonAnyGetTensor(&args[0])))[args[1].v_int64] = 0;
  return 0;
}

/* load(x, i): reads that float. */
TENON_KERNEL(load) {
  *result = TenonAnyFloat(*element(TenonAnyGetTensor(&args[0]), args[1].v_int64));
  return 0;
}

/* copy_too_many(x, y): copies one element more than x has. */
TENON_KERNEL(copy_too_many) {
  const DLTensor *x = TenonAnyGetTensor(&args[0]), *y = TenonAnyGetTensor(&args[1]);
  for (int64_t i = 0; i <= x->shape[0]; ++i) *element(y, i) = *element(x, i);
  return 0;
}
