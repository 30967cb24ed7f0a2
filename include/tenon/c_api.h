// Generated from the Rust source by scripts/headers. Do not edit.
// The C ABI that Tenon shares with TVM FFI: values, objects, functions, errors, tensors and types.
// A function that returns `int` gives 0, or -1 with an error raised on this thread, unless its
// comment says otherwise.
#ifndef TENON_C_API_H_
#define TENON_C_API_H_

#include "dlpack.h"

// TVM FFI's own include guard: whichever header comes first stands for both.
#ifndef TVM_FFI_C_API_H_
#define TVM_FFI_C_API_H_
#define TENON_DECLARES_C_API_

#ifndef TVM_FFI_DLL
#define TVM_FFI_DLL __attribute__((visibility("default")))
#endif
#ifndef TVM_FFI_DLL_EXPORT
#define TVM_FFI_DLL_EXPORT __attribute__((visibility("default")))
#endif
#define TVM_FFI_WEAK __attribute__((weak))
#define TVM_FFI_ATTRIBUTE_PURE __attribute__((pure))

#ifdef __cplusplus
extern "C" {
#endif

// The major number of the TVM FFI release whose ABI this is.
#define TVM_FFI_VERSION_MAJOR 0

// Its minor number.
#define TVM_FFI_VERSION_MINOR 1

// Its patch number.
#define TVM_FFI_VERSION_PATCH 16

// What a `TVMFFIAny` holds. From `kTVMFFIStaticObjectBegin` up, it is a counted object.
typedef enum TVMFFITypeIndex
#ifdef __cplusplus
    : int32_t
#endif
{
  // In reflection only: a field that may hold anything.
  kTVMFFIAny = -1,
  // No value.
  kTVMFFINone = 0,
  // A 64-bit integer, in `v_int64`.
  kTVMFFIInt = 1,
  // 0 or 1, in `v_int64`.
  kTVMFFIBool = 2,
  // A double, in `v_float64`.
  kTVMFFIFloat = 3,
  // An address that Tenon never follows, in `v_ptr`.
  kTVMFFIOpaquePtr = 4,
  // An element type, in `v_dtype`.
  kTVMFFIDataType = 5,
  // A device, in `v_device`.
  kTVMFFIDevice = 6,
  // A borrowed `DLTensor*`.
  kTVMFFIDLTensorPtr = 7,
  // In arguments only: a borrowed string that ends in NUL.
  kTVMFFIRawStr = 8,
  // In arguments only: a borrowed `TVMFFIByteArray*`.
  kTVMFFIByteArrayPtr = 9,
  // In arguments only: the address of a handle, which the callee may take and set to NULL.
  kTVMFFIObjectRValueRef = 10,
  // A string of up to 7 bytes, inside the value.
  kTVMFFISmallStr = 11,
  // Up to 7 bytes, inside the value.
  kTVMFFISmallBytes = 12,
  // A structural mutator's answer that it left its input alone.
  kTVMFFIUnchanged = 13,
  // The first object index, which is that of a bare header: the root type of all objects.
  kTVMFFIStaticObjectBegin = 64,
  kTVMFFIObject = 64,
  // A string, whose body is a `TVMFFIByteArray`.
  kTVMFFIStr = 65,
  // Bytes, whose body is a `TVMFFIByteArray`.
  kTVMFFIBytes = 66,
  // An error, whose body is a `TVMFFIErrorCell`.
  kTVMFFIError = 67,
  // A packed function, whose body is a `TVMFFIFunctionCell`.
  kTVMFFIFunction = 68,
  // A fixed run of integers, whose body is a `TVMFFIShapeCell`.
  kTVMFFIShape = 69,
  // A tensor that keeps its memory, whose body is a `DLTensor`.
  kTVMFFITensor = 70,
  // An immutable sequence, whose body is a `TVMFFISeqCell`.
  kTVMFFIArray = 71,
  // An immutable table of keys and values.
  kTVMFFIMap = 72,
  // A set of functions by name, such as a kernel library.
  kTVMFFIModule = 73,
  // A Python object, whose body is a `TVMFFIOpaqueObjectCell`.
  kTVMFFIOpaquePyObject = 74,
  // A mutable sequence, whose body is a `TVMFFISeqCell`.
  kTVMFFIList = 75,
  // A mutable table of keys and values.
  kTVMFFIDict = 76,
  // What a structural visitor returns to end its walk.
  kTVMFFIVisitInterrupt = 77,
  // An integer that does not fit in 64 bits.
  kTVMFFIBigInt = 78,
  // One more than the last index that the ABI fixes.
  kTVMFFIStaticObjectEnd = 79,
  // The first index that is given out at run time.
  kTVMFFIDynObjectBegin = 128,
} TVMFFITypeIndex;

// What `update_backtrace` does with the text that an error already has.
typedef enum TVMFFIBacktraceUpdateMode
#ifdef __cplusplus
    : int32_t
#endif
{
  // Discards it.
  kTVMFFIBacktraceUpdateModeReplace = 0,
  // Keeps it, and adds the new text after it.
  kTVMFFIBacktraceUpdateModeAppend = 1,
} TVMFFIBacktraceUpdateMode;

// What an object's deleter is asked to do.
typedef enum TVMFFIObjectDeleterFlagBitMask
#ifdef __cplusplus
    : int32_t
#endif
{
  // The last strong reference is gone: destroy the contents, and leave the header readable.
  kTVMFFIObjectDeleterFlagBitMaskStrong = 1,
  // The last weak reference is gone: free the memory.
  kTVMFFIObjectDeleterFlagBitMaskWeak = 2,
  // No reference of either kind is left: do both.
  kTVMFFIObjectDeleterFlagBitMaskBoth = 3,
} TVMFFIObjectDeleterFlagBitMask;

// The bits of a field's or a method's `flags`.
typedef enum TVMFFIFieldFlagBitMask
#ifdef __cplusplus
    : int32_t
#endif
{
  // The field may be set after its object is made.
  kTVMFFIFieldFlagBitMaskWritable = 1,
  // `default_value_or_factory` is set.
  kTVMFFIFieldFlagBitMaskHasDefault = 2,
  // The method does not take an object.
  kTVMFFIFieldFlagBitMaskIsStaticMethod = 4,
  // Structural equality and hashing skip the field.
  kTVMFFIFieldFlagBitMaskSEqHashIgnore = 8,
  // The field opens a `kTVMFFIDefRegionKindPattern` region.
  kTVMFFIFieldFlagBitMaskSEqHashDefPattern = 16,
  // The default is a function, called anew for each object.
  kTVMFFIFieldFlagBitMaskDefaultFromFactory = 32,
  // `ffi.ReprPrint` skips the field.
  kTVMFFIFieldFlagBitMaskReprOff = 64,
  // Recursive comparison skips the field.
  kTVMFFIFieldFlagBitMaskCompareOff = 128,
  // `ffi.RecursiveHash` skips the field.
  kTVMFFIFieldFlagBitMaskHashOff = 256,
  // The generated initialiser takes no argument for the field.
  kTVMFFIFieldFlagBitMaskInitOff = 512,
  // The generated initialiser takes the field by name only.
  kTVMFFIFieldFlagBitMaskKwOnly = 1024,
  // `setter` is a Function, called with the field's address and the value.
  kTVMFFIFieldFlagBitSetterIsFunctionObj = 2048,
  // The field opens a `kTVMFFIDefRegionKindSimple` region.
  kTVMFFIFieldFlagBitMaskSEqHashDefSimple = 4096,
} TVMFFIFieldFlagBitMask;

// How structural equality and hashing treat a type's objects.
typedef enum TVMFFISEqHashKind
#ifdef __cplusplus
    : int32_t
#endif
{
  // They are refused.
  kTVMFFISEqHashKindUnsupported = 0,
  // By their fields.
  kTVMFFISEqHashKindTreeNode = 1,
  // As variables, which may be paired where they are defined.
  kTVMFFISEqHashKindFreeVar = 2,
  // By their fields and by how they are shared.
  kTVMFFISEqHashKindDAGNode = 3,
  // By their fields, unless they are one object.
  kTVMFFISEqHashKindConstTreeNode = 4,
  // By address.
  kTVMFFISEqHashKindUniqueInstance = 5,
} TVMFFISEqHashKind;

// Whether the variables that a structural walk meets are being defined.
typedef enum TVMFFIDefRegionKind
#ifdef __cplusplus
    : int32_t
#endif
{
  // They are only used.
  kTVMFFIDefRegionKindNone = 0,
  // They are, and so are any inside their own fields.
  kTVMFFIDefRegionKindPattern = 1,
  // They are, but their own fields only use variables.
  kTVMFFIDefRegionKindSimple = 2,
} TVMFFIDefRegionKind;

// The first 24 bytes of every object. What follows depends on `type_index`.
typedef struct TVMFFIObject {
  // Atomic. The low half counts strong references; the high half counts weak ones, plus one
  // for all the strong ones together. A new object has `0x100000001`.
  uint64_t combined_ref_count;
  // A `TVMFFITypeIndex`, or an index that was given out at run time.
  int32_t type_index;
  // Unused.
  uint32_t __padding;
  // Takes a `TVMFFIObjectDeleterFlagBitMask`. NULL for an object that is never freed.
  __extension__ union {
    void (*deleter)(void *object, int flags);
    int64_t __ensure_align;
  };
} TVMFFIObject;

// A value of any type. Arguments are borrowed; a result owns a reference if it holds an object.
// Every byte that the type leaves unused must be zero, since keys are compared by their bytes.
typedef struct TVMFFIAny {
  // A `TVMFFITypeIndex`, or an index that was given out at run time.
  int32_t type_index;
  __extension__ union {
    // 0, for every type but the two small ones.
    uint32_t zero_padding;
    // The length of a `kTVMFFISmallStr` or `kTVMFFISmallBytes`.
    uint32_t small_str_len;
  };
  __extension__ union {
    // An int, or a bool as 0 or 1.
    int64_t v_int64;
    // A float.
    double v_float64;
    // Any pointer that is no object and no string.
    void *v_ptr;
    // A `kTVMFFIRawStr`.
    const char *v_c_str;
    // An object of any type.
    TVMFFIObject *v_obj;
    // An element type.
    DLDataType v_dtype;
    // A device.
    DLDevice v_device;
    // The text of a `kTVMFFISmallStr` or `kTVMFFISmallBytes`, and a NUL.
    char v_bytes[8];
    // The payload's bits, whatever they mean.
    uint64_t v_uint64;
  };
} TVMFFIAny;

// Points at a `TVMFFIObject`.
typedef void *TVMFFIObjectHandle;

// Borrowed bytes, which end at `size` and need no NUL.
typedef struct TVMFFIByteArray {
  // The first byte. May be NULL if there are none.
  const char *data;
  // The number of bytes.
  size_t size;
} TVMFFIByteArray;

// The signature of every packed function. It borrows `args`, and finds `*result` holding no
// object. It returns 0 with an owned value in `*result`, or -1 with an error raised.
typedef int (*TVMFFISafeCallType)(void *handle,
                                  const TVMFFIAny *args,
                                  int32_t num_args,
                                  TVMFFIAny *result);

// One method of a type, or a global function with its description.
typedef struct TVMFFIMethodInfo {
  // Its name.
  TVMFFIByteArray name;
  // Its documentation, which may be empty.
  TVMFFIByteArray doc;
  // JSON text.
  TVMFFIByteArray metadata;
  // `TVMFFIFieldFlagBitMask` bits.
  int64_t flags;
  // A Function. Unless it is static, the object is its first argument.
  TVMFFIAny method;
} TVMFFIMethodInfo;

// A TVM FFI release.
typedef struct TVMFFIVersion {
  // The first of its three numbers.
  uint32_t major;
  // The second.
  uint32_t minor;
  // The third.
  uint32_t patch;
} TVMFFIVersion;

// A source of memory for objects that callers make themselves. Tenon's own do not use it.
typedef struct TVMFFICustomAllocator {
  // Returns a block with a `TVMFFIObjectAllocHeader` before it, or NULL with an error raised.
  void *(*allocate)(size_t size, size_t alignment, int32_t type_index, void *context);
  // Passed to `allocate`.
  void *context;
} TVMFFICustomAllocator;

// Reads the field at `field` into an owned value.
typedef int (*TVMFFIFieldGetter)(void *field, TVMFFIAny *result);

// One field of a type.
typedef struct TVMFFIFieldInfo {
  // Its name.
  TVMFFIByteArray name;
  // Its documentation, which may be empty.
  TVMFFIByteArray doc;
  // JSON text.
  TVMFFIByteArray metadata;
  // `TVMFFIFieldFlagBitMask` bits.
  int64_t flags;
  // The field's size in bytes.
  int64_t size;
  // The field's alignment in bytes.
  int64_t alignment;
  // In bytes, from the object's handle.
  int64_t offset;
  // Reads the field.
  TVMFFIFieldGetter getter;
  // A `TVMFFIFieldSetter`, or a Function's handle if `flags` says so.
  void *setter;
  // The default, or a Function that makes one, as `flags` says.
  TVMFFIAny default_value_or_factory;
  // The field's declared type, or `kTVMFFIAny`.
  int32_t field_static_type_index;
} TVMFFIFieldInfo;

// Makes a blank object, whose fields are then set one by one.
typedef int (*TVMFFIObjectCreator)(TVMFFIObjectHandle *result);

// What a type may declare once about itself.
typedef struct TVMFFITypeMetadata {
  // Its documentation, which may be empty.
  TVMFFIByteArray doc;
  // May be NULL.
  TVMFFIObjectCreator creator;
  // An object's size with its header, or 0 if that is unknown.
  int32_t total_size;
  // A `TVMFFISEqHashKind`.
  TVMFFISEqHashKind structural_eq_hash_kind;
} TVMFFITypeMetadata;

// A type's record. It and everything that it points at stay valid until the process ends.
typedef struct TVMFFITypeInfo {
  // The index that its objects have in their headers.
  int32_t type_index;
  // The number of its ancestors.
  int32_t type_depth;
  // Its unique name, such as `ffi.Array`.
  TVMFFIByteArray type_key;
  // The root first, the parent last.
  const struct TVMFFITypeInfo **type_ancestors;
  // A hash of `type_key`, which seeds its objects' structural hashes.
  uint64_t type_key_hash;
  // The length of `fields`.
  int32_t num_fields;
  // The length of `methods`.
  int32_t num_methods;
  // Its own fields, without its ancestors'.
  const TVMFFIFieldInfo *fields;
  // Its own methods, without its ancestors'.
  const TVMFFIMethodInfo *methods;
  // May be NULL.
  const TVMFFITypeMetadata *metadata;
} TVMFFITypeInfo;

// One attribute's values, by type: `data[type_index - begin_index]`, None where it is not set.
typedef struct TVMFFITypeAttrColumn {
  // The values.
  const TVMFFIAny *data;
  // The number of values.
  int32_t size;
  // Always 0 in Tenon.
  int32_t begin_index;
} TVMFFITypeAttrColumn;

// The body of a Shape.
typedef struct TVMFFIShapeCell {
  // The extents.
  const int64_t *data;
  // The number of extents.
  size_t size;
} TVMFFIShapeCell;

// The body of an Array or a List.
typedef struct TVMFFISeqCell {
  // `size` values of type `TVMFFIAny`, with room for `capacity`.
  void *data;
  // The number of items.
  int64_t size;
  // How many items `data` has room for.
  int64_t capacity;
  // Frees `data`. NULL when the items are inside the object.
  void (*data_deleter)(void *data);
} TVMFFISeqCell;

// The body of an Error. In errors that Tenon made, each text also has a NUL after it.
typedef struct TVMFFIErrorCell {
  // Named as Python's exceptions are, such as `TypeError`.
  TVMFFIByteArray kind;
  // What went wrong.
  TVMFFIByteArray message;
  // One frame a line, the innermost first.
  TVMFFIByteArray backtrace;
  // Changes `backtrace`, by a `TVMFFIBacktraceUpdateMode`.
  void (*update_backtrace)(TVMFFIObjectHandle error,
                           const TVMFFIByteArray *backtrace,
                           int32_t update_mode);
  // The error that led to this one, or NULL. Absent from errors made by code that was built
  // against TVM FFI 0.1.7 or earlier, as is the next field.
  TVMFFIObjectHandle cause_chain;
  // Any object that says more, or NULL.
  TVMFFIObjectHandle extra_context;
} TVMFFIErrorCell;

// The body of a Function.
typedef struct TVMFFIFunctionCell {
  // Takes the function object as its `handle`.
  TVMFFISafeCallType safe_call;
  // A form that throws C++ exceptions, or NULL, as it is in Tenon's own functions.
  void *cpp_call;
} TVMFFIFunctionCell;

// The body of an object that stands for one of another language's.
typedef struct TVMFFIOpaqueObjectCell {
  // That language's own reference to the object.
  void *handle;
} TVMFFIOpaqueObjectCell;

// The word just before a block that a `TVMFFICustomAllocator` returned.
typedef struct TVMFFIObjectAllocHeader {
  // Frees that block, given the address that `allocate` returned.
  void (*delete_space)(void *ptr);
} TVMFFIObjectAllocHeader;

// Converts a borrowed value and stores it in the field at `field`.
typedef int (*TVMFFIFieldSetter)(void *field, const TVMFFIAny *value);

// Fills `*handle_addr` from `init_func` unless it is set already. Other threads that ask meanwhile
// wait. After a failure it is still NULL, and the next call tries again.
//
// # Safety
// `handle_addr` is an aligned pointer variable that starts as NULL. `init_func` gives a handle that
// is not NULL, or raises an error and returns nonzero.
TVM_FFI_DLL int TVMFFIHandleInitOnce(void **handle_addr, int (*init_func)(void **result));

// Sets `*handle_addr` to NULL, and passes what it held, if anything, to `deinit_func`. Of several
// threads, one does.
//
// # Safety
// `handle_addr` is as for `TVMFFIHandleInitOnce`, and `deinit_func` suits its handle.
TVM_FFI_DLL int TVMFFIHandleDeinitOnce(void **handle_addr, int (*deinit_func)(void *handle));

// Takes this thread's raised error, or gives NULL if there is none. A NULL `result` discards it.
//
// # Safety
// `result` is writable, or NULL.
TVM_FFI_DLL void TVMFFIErrorMoveFromRaised(TVMFFIObjectHandle *result);

// Raises `error` on this thread, with a reference of its own. Anything but an Error raises an
// error that says so.
//
// # Safety
// `error` is an object, or NULL.
TVM_FFI_DLL void TVMFFIErrorSetRaised(TVMFFIObjectHandle error);

// Raises a new error on this thread, with its backtrace. A NULL `kind` is `RuntimeError`.
//
// # Safety
// Each argument is a C string, or NULL.
TVM_FFI_DLL void TVMFFIErrorSetRaisedFromCStr(const char *kind, const char *message);

// As `TVMFFIErrorSetRaisedFromCStr`, with the parts joined as the message. NULL parts are skipped.
//
// # Safety
// `message_parts` holds `num_parts` C strings or NULLs.
TVM_FFI_DLL
void TVMFFIErrorSetRaisedFromCStrParts(const char *kind,
                                       const char **message_parts,
                                       int32_t num_parts);

// Makes an error without raising it. `backtrace` may be NULL.
//
// # Safety
// The byte arrays are readable, and `out` is writable.
TVM_FFI_DLL
int TVMFFIErrorCreate(const TVMFFIByteArray *kind,
                      const TVMFFIByteArray *message,
                      const TVMFFIByteArray *backtrace,
                      TVMFFIObjectHandle *out);

// As `TVMFFIErrorCreate`. The error takes its own references to `cause_chain`, which is an Error
// or NULL, and to `extra_context`, which is any object or NULL.
//
// # Safety
// As for `TVMFFIErrorCreate`.
TVM_FFI_DLL
int TVMFFIErrorCreateWithCauseAndExtraContext(const TVMFFIByteArray *kind,
                                              const TVMFFIByteArray *message,
                                              const TVMFFIByteArray *backtrace,
                                              TVMFFIObjectHandle cause_chain,
                                              TVMFFIObjectHandle extra_context,
                                              TVMFFIObjectHandle *out);

// Gives this thread's frames, innermost first, in a buffer that lasts until the thread's next
// call of this function. Never NULL.
//
// If `filename` and `func` are given they describe the caller's own frame. The trace has at most
// `TVM_TRACEBACK_LIMIT` frames (512 by default), and ends where Python's interpreter begins unless
// `cross_ffi_boundary` is set.
//
// # Safety
// `filename` and `func` are C strings, or NULL.
TVM_FFI_DLL
const TVMFFIByteArray *TVMFFIBacktrace(const char *filename,
                                              int lineno,
                                              const char *func,
                                              int cross_ffi_boundary);

// Makes a function that calls `safe_call` with `context` as its first argument.
//
// `deleter(context)` runs when the function is destroyed, and never if this fails. If both
// are NULL, `safe_call` receives the function itself in place of `context`.
//
// # Safety
// Any thread may call `safe_call` and `deleter`; the latter may be NULL. `out` is writable.
TVM_FFI_DLL
int TVMFFIFunctionCreate(void *context,
                         TVMFFISafeCallType safe_call,
                         void (*deleter)(void *context),
                         TVMFFIObjectHandle *out);

// Calls a function. It borrows the arguments; on success the caller owns `*result`.
//
// # Safety
// `func` is an object, or NULL. `args` holds `num_args` valid values. `*result` is writable, and
// has been set to None, since a function that returns nothing may leave it alone.
TVM_FFI_DLL
int TVMFFIFunctionCall(TVMFFIObjectHandle func,
                       TVMFFIAny *args,
                       int32_t num_args,
                       TVMFFIAny *result);

// Looks up a global function. An unknown name gives NULL, and is no error.
//
// # Safety
// `name` is a readable byte array, and `out` is writable.
TVM_FFI_DLL
int TVMFFIFunctionGetGlobal(const TVMFFIByteArray *name,
                            TVMFFIObjectHandle *out);

// Registers a global function, with a reference of its own. A name that is taken is a
// `RuntimeError`, unless `allow_override` is set.
//
// # Safety
// `name` is a readable byte array, and `f` is an object.
TVM_FFI_DLL
int TVMFFIFunctionSetGlobal(const TVMFFIByteArray *name,
                            TVMFFIObjectHandle f,
                            int allow_override);

// As `TVMFFIFunctionSetGlobal`, and keeps the metadata for `ffi.GetGlobalFuncMetadata`.
//
// # Safety
// `method_info` and what it points at are readable.
TVM_FFI_DLL
int TVMFFIFunctionSetGlobalFromMethodInfo(const TVMFFIMethodInfo *method_info,
                                          int allow_override);

// Gives the TVM FFI release whose ABI this library implements.
//
// # Safety
// `out_version` is writable, or NULL.
TVM_FFI_DLL void TVMFFIGetVersion(TVMFFIVersion *out_version);

// Adds a reference. Always returns 0.
//
// # Safety
// `obj` is a live object, or NULL.
TVM_FFI_DLL int TVMFFIObjectIncRef(TVMFFIObjectHandle obj);

// Gives up a reference; the last one destroys the object, on this thread. Always returns 0.
//
// # Safety
// `obj` is a reference that the caller owns, or NULL.
TVM_FFI_DLL int TVMFFIObjectDecRef(TVMFFIObjectHandle obj);

// Makes an object that stands for `handle`. `type_index` must be `kTVMFFIOpaquePyObject`.
//
// `deleter(handle)` runs when the object is destroyed, and never if this fails.
//
// # Safety
// Any thread may call `deleter`, which may be NULL. `out` is writable.
TVM_FFI_DLL
int TVMFFIObjectCreateOpaque(void *handle,
                             int32_t type_index,
                             void (*deleter)(void *handle),
                             TVMFFIObjectHandle *out);

// Gives the allocator for objects that callers make themselves. Never NULL.
TVM_FFI_DLL TVMFFICustomAllocator *TVMFFIGetCustomAllocator(void);

// Sets the allocator that `TVMFFIGetCustomAllocator` gives. NULL restores the default.
//
// # Safety
// `allocator` stays valid until the process ends.
TVM_FFI_DLL int TVMFFISetCustomAllocator(TVMFFICustomAllocator *allocator);

// Imports a legacy DLPack tensor; otherwise as `TVMFFITensorFromDLPackVersioned`.
//
// # Safety
// `from` is valid until its deleter is called, which any thread may do. `out` is writable.
TVM_FFI_DLL
int TVMFFITensorFromDLPack(DLManagedTensor *from,
                           int32_t require_alignment,
                           int32_t require_contiguous,
                           TVMFFIObjectHandle *out);

// Imports a DLPack tensor with no copy. On success its deleter will be called once, when the last
// reference goes; after a failure it is still the caller's.
//
// `require_alignment` is in bytes, for the first element, or 0 for any.
//
// # Safety
// `from` is valid until its deleter is called, which any thread may do. `out` is writable.
TVM_FFI_DLL
int TVMFFITensorFromDLPackVersioned(DLManagedTensorVersioned *from,
                                    int32_t require_alignment,
                                    int32_t require_contiguous,
                                    TVMFFIObjectHandle *out);

// Exports a tensor in DLPack's legacy form, which has no read-only flag; otherwise as
// `TVMFFITensorToDLPackVersioned`.
//
// # Safety
// `from` is an object, and `out` is writable.
TVM_FFI_DLL int TVMFFITensorToDLPack(TVMFFIObjectHandle from, DLManagedTensor **out);

// Exports a tensor with no copy, and without waiting for any stream. The memory lives until the
// consumer calls the export's deleter.
//
// # Safety
// `from` is an object, and `out` is writable.
TVM_FFI_DLL
int TVMFFITensorToDLPackVersioned(TVMFFIObjectHandle from,
                                  DLManagedTensorVersioned **out);

// Makes the tensor that `prototype` describes, which keeps `source` alive and is read-only if that
// is. The shape and strides are copied.
//
// # Safety
// `prototype` describes memory that `source` owns; that is not checked. `out` is writable.
TVM_FFI_DLL
int TVMFFITensorCreateUnsafeView(TVMFFIObjectHandle source,
                                 const DLTensor *prototype,
                                 TVMFFIObjectHandle *out);

// Gives the index of the type with this key, registering it if it is new. Returns -1, with an
// error raised, if it cannot be registered.
//
// `static_type_index` is -1 unless the type must have a certain index below 128. The type reserves
// `num_child_slots` further indices for its descendants, who may take others too only if
// `child_slots_can_overflow`. `parent_type_index` is -1 for a root; -2 registers nothing, and gives
// -2 for an unknown key.
//
// # Safety
// `type_key` is a readable byte array.
TVM_FFI_DLL
int32_t TVMFFITypeGetOrAllocIndex(const TVMFFIByteArray *type_key,
                                  int32_t static_type_index,
                                  int32_t type_depth,
                                  int32_t num_child_slots,
                                  int32_t child_slots_can_overflow,
                                  int32_t parent_type_index);

// Gives the index of the type with this key. An unknown key is an `InternalError`.
//
// # Safety
// `type_key` is a readable byte array, and `out_tindex` is writable.
TVM_FFI_DLL int TVMFFITypeKeyToIndex(const TVMFFIByteArray *type_key, int32_t *out_tindex);

// Gives a type's record, or NULL if no type has this index. Nothing is raised.
TVM_FFI_DLL const TVMFFITypeInfo *TVMFFIGetTypeInfo(int32_t type_index);

// Adds a field to a type, copying its texts and keeping its default.
//
// # Safety
// `info` and what it points at are readable, and its accessors suit the type's objects.
TVM_FFI_DLL int TVMFFITypeRegisterField(int32_t type_index, const TVMFFIFieldInfo *info);

// Adds a method to a type, copying its texts and keeping its function.
//
// # Safety
// `info` and what it points at are readable.
TVM_FFI_DLL int TVMFFITypeRegisterMethod(int32_t type_index, const TVMFFIMethodInfo *info);

// Sets a type's metadata. A second time is a `RuntimeError`.
//
// # Safety
// `metadata` and its doc are readable, and its creator makes objects of this type.
TVM_FFI_DLL
int TVMFFITypeRegisterMetadata(int32_t type_index,
                               const TVMFFITypeMetadata *metadata);

// Gives a type its value for an attribute. A second value is a `RuntimeError`. With `kTVMFFINone`
// as the type, this only makes the attribute's column, and `attr_value` may be NULL.
//
// # Safety
// `attr_name` is a readable byte array, and `attr_value` is a valid value.
TVM_FFI_DLL
int TVMFFITypeRegisterAttr(int32_t type_index,
                           const TVMFFIByteArray *attr_name,
                           const TVMFFIAny *attr_value);

// Gives an attribute's column, which lasts until the process ends, or NULL if there is none.
//
// # Safety
// `attr_name` is a readable byte array, or NULL.
TVM_FFI_DLL
const TVMFFITypeAttrColumn *TVMFFIGetTypeAttrColumn(const TVMFFIByteArray *attr_name);

// Makes an owned value of a borrowed one: an object gains a reference, raw text is copied, and an
// rvalue reference is taken. A `DLTensor*` stays a bare pointer.
//
// # Safety
// `any_view` is a valid value, and `out` is writable.
TVM_FFI_DLL int TVMFFIAnyViewToOwnedAny(const TVMFFIAny *any_view, TVMFFIAny *out);

// Copies bytes into an owned string: a `kTVMFFISmallStr` up to 7 bytes, else a `kTVMFFIStr`.
//
// # Safety
// `input` is a readable byte array, and `out` is writable.
TVM_FFI_DLL
int TVMFFIStringFromByteArray(const TVMFFIByteArray *input,
                              TVMFFIAny *out);

// Copies bytes into an owned value: a `kTVMFFISmallBytes` up to 7 bytes, else a `kTVMFFIBytes`.
//
// # Safety
// `input` is a readable byte array, and `out` is writable.
TVM_FFI_DLL
int TVMFFIBytesFromByteArray(const TVMFFIByteArray *input,
                             TVMFFIAny *out);

// Makes an integer of 64-bit two's-complement words, the lowest first. The result is a
// `kTVMFFIInt` if it fits one, else a `kTVMFFIBigInt`.
//
// # Safety
// `input` is a readable byte array, and `out` is writable.
TVM_FFI_DLL
int TVMFFIBigIntFromByteArray(const TVMFFIByteArray *input,
                              TVMFFIAny *out);

// Lends the words of an int or a BigInt for as long as `*value` is unchanged. Anything else gives
// NULL data and size 0.
//
// # Safety
// `value` is a valid value, or NULL.
TVM_FFI_DLL TVMFFIByteArray TVMFFIBigIntGetContentByteArray(const TVMFFIAny *value);

// Reads a dtype's name, such as `float32`, `bf16` or `int8x4`. Bad text is a `ValueError`.
//
// # Safety
// `text` is a readable byte array, and `out` is writable.
TVM_FFI_DLL
int TVMFFIDataTypeFromString(const TVMFFIByteArray *text,
                             DLDataType *out);

// Gives a dtype's name as an owned string.
//
// # Safety
// `dtype` is readable, and `out` is writable.
TVM_FFI_DLL int TVMFFIDataTypeToString(const DLDataType *dtype, TVMFFIAny *out);

#ifdef __cplusplus
}
#endif

#endif  // TVM_FFI_C_API_H_

#include "accessors.h"

#endif  // TENON_C_API_H_
