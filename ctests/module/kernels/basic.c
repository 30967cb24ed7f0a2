/* A library with a function, its description, a closure, and the slots that a loader fills. */
#include <tenon/tenon.h>

TVM_FFI_DLL_EXPORT void *__tvm_ffi__library_ctx;
TVM_FFI_DLL_EXPORT void *test_context_slot;

static int give_text(const char *text, TVMFFIAny *result) {
  TVMFFIByteArray bytes = TenonByteArray(text);
  return TVMFFIStringFromByteArray(&bytes, result);
}

TENON_KERNEL(twice) {
  int64_t value;
  if (TenonArgCount(num_args, 1) || TenonArgInt(args, 0, "value", &value)) return -1;
  *result = TenonAnyInt(2 * value);
  return 0;
}

TENON_KERNEL(_doc_twice) { return give_text("Doubles a number.", result); }
TENON_KERNEL(_metadata_twice) { return give_text("{\"pure\":true}", result); }

TVM_FFI_DLL_EXPORT int __tvm_ffi_first_argument(void *first, const TVMFFIAny *args, int32_t count,
                                                TVMFFIAny *result) {
  (void)args, (void)count;
  *result = TenonAnyPointer(first);
  return 0;
}

static int count_up(void *counter, const TVMFFIAny *args, int32_t count, TVMFFIAny *result) {
  (void)args, (void)count;
  *result = TenonAnyInt(++*(int *)counter);
  return 0;
}

static void free_counter(void *counter) { free(counter); }

TENON_KERNEL(make_counter) {
  TVMFFIObjectHandle function;
  if (TVMFFIFunctionCreate(calloc(1, sizeof(int)), count_up, free_counter, &function)) return -1;
  *result = TenonAnyObject(function);
  return 0;
}

/* call_import(name): as compiled models call their device kernels. */
TENON_KERNEL(call_import) {
  TVMFFIObjectHandle borrowed;
  /* Another thread's load of this library may store here. The old module stays valid too. */
  void *module = __atomic_load_n(&__tvm_ffi__library_ctx, __ATOMIC_ACQUIRE);
  if (TVMFFIEnvModLookupFromImports(module, args[0].v_c_str, &borrowed)) return -1;
  return TVMFFIFunctionCall(borrowed, NULL, 0, result);
}

TENON_KERNEL(context_slot) {
  *result = TenonAnyPointer(test_context_slot);
  return 0;
}
