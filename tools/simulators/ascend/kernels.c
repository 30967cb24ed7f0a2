/* ACL's kernel binaries, and launches from one packed buffer of arguments. */
#include "front.h"

enum { MOST_BLOCKS = 65535 };

EXPORT uint32_t tenon_sim_magic;

static int load(const void *data, size_t length, const aclrtBinaryLoadOptions *given,
                aclrtBinHandle *out) {
  Image image;
  if (given && (given->numOpt != 1 || given->options->type != ACL_RT_BINARY_LOAD_OPT_MAGIC)) {
    return violation(E_INVALID_VALUE, "load options other than the magic are not simulated");
  }
  tenon_sim_magic = given ? given->options->value.magic : 0;
  if (!length) return E_INVALID_VALUE;
  TRY(image_read(data, &image));
  if (image.size > length) return violation(E_INVALID_IMAGE, "an image is longer than its length");
  return module_load(out, data);
}

static int count_parameters(const void *function, size_t *out) {
  for (*out = 0;; ++*out) {
    size_t offset;
    int status = kernel_parameter((void *)function, *out, &offset, NULL);
    if (status == E_INVALID_VALUE) return 0; /* past the last one */
    if (status) return status;
  }
}

static bool has_parameter_tables(void) { return options.version == CHIP_950; }

static int launch(aclrtFuncHandle function, uint32_t blocks, aclrtStream handle, char *packed,
                  size_t bytes) {
  Stream *stream;
  void *args[ARGUMENT_LIMIT];
  size_t count;
  TRY(stream_in_context(handle, &stream));
  TRY(count_parameters(function, &count));
  if (!blocks || blocks > MOST_BLOCKS || !packed || !bytes) return E_INVALID_VALUE;
  size_t end = 0;
  for (size_t i = 0; i < count; i++) {
    size_t offset, size;
    TRY(kernel_parameter(function, i, &offset, &size));
    if (!has_parameter_tables()) offset = round_up(end, size == 8 ? 8 : 4);
    args[i] = packed + offset;
    end = offset + size;
  }
  if (count && bytes != round_up(end, 8)) {
    return violation(E_INVALID_VALUE, "the arguments take %zu bytes, not %zu", round_up(end, 8),
                     bytes);
  }
  SimLaunch shape = {.grid = {blocks, 1, 1}, .block = {1, 1, 1}, .args = args};
  return after_queuing(handle, kernel_launch(function, shape, handle, NULL));
}

API(aclrtBinaryLoadFromData,
    (const void *data, size_t length, const aclrtBinaryLoadOptions *given, aclrtBinHandle *out),
    NEEDS_CONTEXT, load(data, length, given, out))
API(aclrtBinaryUnLoad, (aclrtBinHandle binary), NEEDS_CONTEXT | COMPLETES, module_unload(binary))
API(aclrtBinaryGetFunction, (aclrtBinHandle binary, const char *name, aclrtFuncHandle *out),
    NEEDS_CONTEXT, module_function(out, binary, name))
API(aclrtFunctionGetParamCount, (const void *function, size_t *out), NEEDS_CONTEXT,
    has_parameter_tables() && out ? count_parameters(function, out) : E_INVALID_VALUE)
API(aclrtFunctionGetParamInfo, (const void *function, size_t index, size_t *offset, size_t *size),
    NEEDS_CONTEXT,
    has_parameter_tables() ? kernel_parameter((void *)function, index, offset, size)
                           : E_INVALID_VALUE)
API(aclrtLaunchKernelWithHostArgs,
    (aclrtFuncHandle function, uint32_t blocks, aclrtStream stream, aclrtLaunchKernelCfg *config,
     void *packed, size_t bytes, aclrtPlaceHolderInfo *placeholders, size_t placeholder_count),
    NEEDS_CONTEXT,
    config || placeholders || placeholder_count
        ? violation(E_INVALID_VALUE, "attributes and placeholders are not simulated")
        : launch(function, blocks, stream, packed, bytes))
