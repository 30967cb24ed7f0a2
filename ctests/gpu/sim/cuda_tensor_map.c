/* CUDA's tensor maps, with the limits that its header states. */
#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop
#include <string.h>

#include "core.h"

_Static_assert(sizeof(SimTensorMap) == sizeof(CUtensorMap), "a map is passed by value");

#define TYPE(name) CU_TENSOR_MAP_DATA_TYPE_##name
static const struct {
  unsigned bits;
  bool floating, padded;
} TYPES[] = {
    [TYPE(UINT8)] = {8},
    [TYPE(UINT16)] = {16},
    [TYPE(UINT32)] = {32},
    [TYPE(INT32)] = {32},
    [TYPE(UINT64)] = {64},
    [TYPE(INT64)] = {64},
    [TYPE(FLOAT16)] = {16, true},
    [TYPE(FLOAT32)] = {32, true},
    [TYPE(FLOAT64)] = {64, true},
    [TYPE(BFLOAT16)] = {16, true},
    [TYPE(FLOAT32_FTZ)] = {32, true},
    [TYPE(TFLOAT32)] = {32, true},
    [TYPE(TFLOAT32_FTZ)] = {32, true},
    [TYPE(16U4_ALIGN8B)] = {4},
    [TYPE(16U4_ALIGN16B)] = {4, .padded = true},
    [TYPE(16U6_ALIGN16B)] = {6, .padded = true},
};

#define REQUIRE(condition) \
  if (!(condition)) return CUDA_ERROR_INVALID_VALUE

/* The most bytes that a box's innermost dimension may have. */
static unsigned swizzle_span(CUtensorMapSwizzle swizzle) {
  if (swizzle == CU_TENSOR_MAP_SWIZZLE_NONE) return UINT16_MAX;
  return swizzle == CU_TENSOR_MAP_SWIZZLE_32B ? 32 : swizzle == CU_TENSOR_MAP_SWIZZLE_64B ? 64 : 128;
}

static int encode(CUtensorMap *out, CUtensorMapDataType type, cuuint32_t rank, void *address,
                  const cuuint64_t *sizes, const cuuint64_t *strides, const cuuint32_t *box,
                  const cuuint32_t *steps, CUtensorMapInterleave interleave,
                  CUtensorMapSwizzle swizzle, CUtensorMapL2promotion promotion,
                  CUtensorMapFloatOOBfill fill_value) {
  if (devices[current_device()].attributes[SIM_CAPABILITY_MAJOR] < 9) return E_NOT_SUPPORTED;
  if ((uintptr_t)out % 64) return violation(E_INVALID_VALUE, "a tensor map is misaligned");
  REQUIRE(out && sizes && box && steps && (strides || rank == 1));
  REQUIRE(type < COUNT(TYPES) && interleave <= CU_TENSOR_MAP_INTERLEAVE_32B);
  REQUIRE(swizzle <= CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B);
  REQUIRE(promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B);
  REQUIRE(fill_value <= CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA);
  REQUIRE(fill_value == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE || TYPES[type].floating);
  bool interleaved = interleave != CU_TENSOR_MAP_INTERLEAVE_NONE;
  bool wide = interleave == CU_TENSOR_MAP_INTERLEAVE_32B;
  unsigned alignment = wide || TYPES[type].padded ? 32 : 16;
  REQUIRE(rank >= (interleaved ? 3 : 1) && rank <= SIM_TENSOR_MAP_RANK);
  REQUIRE((uintptr_t)address % alignment == 0);
  REQUIRE(!wide || swizzle == CU_TENSOR_MAP_SWIZZLE_32B);

  SimTensorMap map = {.address = address,
                      .mark = TENSOR_MAP_MARK,
                      .type = type,
                      .element_bits = TYPES[type].bits,
                      .rank = rank,
                      .interleave = interleave,
                      .swizzle = swizzle,
                      .promotion = promotion,
                      .fill = fill_value};
  for (unsigned axis = 0; axis < rank; axis++) {
    REQUIRE(sizes[axis] && sizes[axis] <= 1ull << 32);
    REQUIRE(box[axis] && box[axis] <= 256 && steps[axis] && steps[axis] <= 8);
    map.sizes[axis] = sizes[axis], map.box[axis] = box[axis], map.steps[axis] = steps[axis];
    if (!axis) continue;
    REQUIRE(strides[axis - 1] % alignment == 0 && strides[axis - 1] < 1ull << 40);
    map.strides[axis - 1] = strides[axis - 1];
  }
  unsigned inner_bits = box[0] * map.element_bits;
  REQUIRE(interleaved || (inner_bits % 128 == 0 && inner_bits / 8 <= swizzle_span(swizzle)));
  REQUIRE(!TYPES[type].padded || (sizes[0] % 128 == 0 && box[0] == 128));
  REQUIRE(sizes[0] * map.element_bits % 8 == 0);
  memcpy(out, &map, sizeof map);
  return 0;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *out, CUtensorMapDataType type, cuuint32_t rank,
                                void *address, const cuuint64_t *sizes, const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion,
                                CUtensorMapFloatOOBfill fill_value) {
  return CALL(NEEDS_CONTEXT, encode(out, type, rank, address, sizes, strides, box, steps,
                                    interleave, swizzle, promotion, fill_value));
}
