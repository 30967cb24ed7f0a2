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
  if (swizzle == CU_TENSOR_MAP_SWIZZLE_32B) return 32;
  return swizzle == CU_TENSOR_MAP_SWIZZLE_64B ? 64 : 128;
}

/* What both kinds of map are given. */
typedef struct {
  CUtensorMap *out;
  CUtensorMapDataType type;
  cuuint32_t rank;
  void *address;
  const cuuint64_t *sizes, *strides;
  const cuuint32_t *steps;
  CUtensorMapInterleave interleave;
  CUtensorMapSwizzle swizzle;
  CUtensorMapL2promotion promotion;
  CUtensorMapFloatOOBfill fill;
} Given;

/* `inner` is the number of elements that are moved along the innermost dimension. */
static int describe(SimTensorMap *map, Given given, unsigned inner) {
  if (devices[current_device()].attributes[SIM_CAPABILITY_MAJOR] < 9) return E_NOT_SUPPORTED;
  if ((uintptr_t)given.out % 64) return violation(E_INVALID_VALUE, "a tensor map is misaligned");
  REQUIRE(given.out && given.sizes && given.steps && (given.strides || given.rank == 1));
  REQUIRE(given.type < COUNT(TYPES) && given.interleave <= CU_TENSOR_MAP_INTERLEAVE_32B);
  REQUIRE(given.swizzle <= CU_TENSOR_MAP_SWIZZLE_128B_ATOM_64B);
  REQUIRE(given.promotion <= CU_TENSOR_MAP_L2_PROMOTION_L2_256B);
  REQUIRE(given.fill <= CU_TENSOR_MAP_FLOAT_OOB_FILL_NAN_REQUEST_ZERO_FMA);
  REQUIRE(given.fill == CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE || TYPES[given.type].floating);
  bool interleaved = given.interleave != CU_TENSOR_MAP_INTERLEAVE_NONE;
  bool wide = given.interleave == CU_TENSOR_MAP_INTERLEAVE_32B;
  bool padded = TYPES[given.type].padded;
  unsigned bits = TYPES[given.type].bits;
  unsigned alignment = wide || padded ? 32 : 16;
  REQUIRE(given.rank >= (interleaved ? 3 : 1) && given.rank <= SIM_TENSOR_MAP_RANK);
  REQUIRE((uintptr_t)given.address % alignment == 0);
  REQUIRE(!wide || given.swizzle == CU_TENSOR_MAP_SWIZZLE_32B);
  REQUIRE(inner && inner <= 256 && given.sizes[0] * bits % 8 == 0);
  REQUIRE(interleaved || inner * bits / 8 <= swizzle_span(given.swizzle));
  REQUIRE(!padded || (given.sizes[0] % 128 == 0 && inner == 128));

  *map = (SimTensorMap){.address = given.address,
                        .box = {inner},
                        .type = given.type,
                        .element_bits = bits,
                        .rank = given.rank,
                        .interleave = given.interleave,
                        .swizzle = given.swizzle,
                        .promotion = given.promotion,
                        .fill = given.fill,
                        .mark = TENSOR_MAP_MARK};
  for (unsigned axis = 0; axis < given.rank; axis++) {
    REQUIRE(given.sizes[axis] && given.sizes[axis] <= 1ull << 32);
    REQUIRE(given.steps[axis] && given.steps[axis] <= 8);
    map->sizes[axis] = given.sizes[axis];
    map->steps[axis] = given.steps[axis];
  }
  for (unsigned axis = 0; axis + 1 < given.rank; axis++) {
    REQUIRE(given.strides[axis] % alignment == 0 && given.strides[axis] < 1ull << 40);
    map->strides[axis] = given.strides[axis];
  }
  return 0;
}

static int encode_tiled(Given given, const cuuint32_t *box) {
  SimTensorMap map;
  REQUIRE(box);
  TRY(describe(&map, given, box[0]));
  REQUIRE(given.interleave || box[0] * map.element_bits % 128 == 0);
  for (unsigned axis = 1; axis < given.rank; axis++) {
    REQUIRE(box[axis] && box[axis] <= 256);
    map.box[axis] = box[axis];
  }
  memcpy(given.out, &map, sizeof map);
  return 0;
}

static int encode_im2col(Given given, const int *lower, const int *upper, unsigned channels,
                         unsigned pixels) {
  SimTensorMap map;
  TRY(describe(&map, given, channels));
  REQUIRE(lower && upper && given.rank >= 3 && pixels && pixels <= 1024);
  static const int corner_limit_by_rank[] = {[3] = 32768, [4] = 128, [5] = 16};
  int limit = corner_limit_by_rank[given.rank];
  for (unsigned axis = 0; axis < given.rank - 2; axis++) {
    REQUIRE(lower[axis] >= -limit && lower[axis] < limit);
    REQUIRE(upper[axis] >= -limit && upper[axis] < limit);
    map.lower[axis] = lower[axis];
    map.upper[axis] = upper[axis];
  }
  map.im2col = true;
  map.box[1] = pixels;
  memcpy(given.out, &map, sizeof map);
  return 0;
}

CUresult cuTensorMapEncodeTiled(CUtensorMap *out, CUtensorMapDataType type, cuuint32_t rank,
                                void *address, const cuuint64_t *sizes, const cuuint64_t *strides,
                                const cuuint32_t *box, const cuuint32_t *steps,
                                CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  Given given = {out,   type,       rank,    address,   sizes, strides,
                 steps, interleave, swizzle, promotion, fill};
  return CALL(NEEDS_CONTEXT, encode_tiled(given, box));
}

CUresult cuTensorMapEncodeIm2col(CUtensorMap *out, CUtensorMapDataType type, cuuint32_t rank,
                                 void *address, const cuuint64_t *sizes, const cuuint64_t *strides,
                                 const int *lower, const int *upper, cuuint32_t channels,
                                 cuuint32_t pixels, const cuuint32_t *steps,
                                 CUtensorMapInterleave interleave, CUtensorMapSwizzle swizzle,
                                 CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill fill) {
  Given given = {out,   type,       rank,    address,   sizes, strides,
                 steps, interleave, swizzle, promotion, fill};
  return CALL(NEEDS_CONTEXT, encode_im2col(given, lower, upper, channels, pixels));
}
