// The kernels of a Llama-style decoder, for one token at a time on the CPU. Weights are bfloat16,
// and all else is float32. Tenon checks each call against the signature, so the kernels do not.
#include <math.h>
#include <tenon/kernel.h>

#define DATA(index) TenonAnyGetData(&args[index])
#define EXTENT(index, axis) (TenonAnyGetTensor(&args[index])->shape[axis])

typedef uint16_t bfloat16;

static inline float widen(bfloat16 narrow) {
  uint32_t bits = (uint32_t)narrow << 16;
  float wide;
  memcpy(&wide, &bits, sizeof wide);
  return wide;
}

// The position is in a tensor, so that one graph serves every step. A signature cannot check it.
static int check_position(int32_t position, int64_t context) {
  if (position >= 0 && position < context) return 0;
  TVMFFIErrorSetRaisedFromCStr("IndexError", "the position is outside the cache");
  return -1;
}

// `table` has the vocabulary's rows from `first` on. Another rank's token gives zeros.
TENON_SIGNATURE(embed,
                "cpu: table: bfloat16[rows, n], first: int, token: int32[], out y: float32[n]");
TENON_KERNEL(embed) {
  const bfloat16 *table = DATA(0);
  float *y = DATA(3);
  int64_t n = EXTENT(0, 1);
  int64_t row = *(const int32_t *)DATA(2) - args[1].v_int64;
  int is_here = row >= 0 && row < EXTENT(0, 0);
  for (int64_t i = 0; i < n; ++i) y[i] = is_here ? widen(table[row * n + i]) : 0;
  return 0;
}

TENON_SIGNATURE(rms_norm, "cpu: x: float32[n], weight: bfloat16[n], eps: float, out y: float32[n]");
TENON_KERNEL(rms_norm) {
  const float *x = DATA(0);
  const bfloat16 *weight = DATA(1);
  float *y = DATA(3);
  int64_t n = EXTENT(0, 0);
  float squares = 0;
  for (int64_t i = 0; i < n; ++i) squares += x[i] * x[i];
  float scale = 1 / sqrtf(squares / n + (float)TenonAnyGetFloat(&args[2]));
  for (int64_t i = 0; i < n; ++i) y[i] = x[i] * scale * widen(weight[i]);
  return 0;
}

TENON_SIGNATURE(matvec, "cpu: matrix: bfloat16[m, n], x: float32[n], out y: float32[m]");
TENON_KERNEL(matvec) {
  const bfloat16 *row = DATA(0);
  const float *x = DATA(1);
  float *y = DATA(2);
  int64_t n = EXTENT(0, 1);
  for (int64_t at = 0; at < EXTENT(0, 0); ++at, row += n) {
    float sum = 0;
#pragma omp simd reduction(+ : sum)
    for (int64_t i = 0; i < n; ++i) sum += widen(row[i]) * x[i];
    y[at] = sum;
  }
  return 0;
}

// Rotary position embedding: element i of each head turns with element i + half.
TENON_SIGNATURE(rope, "cpu: inout x: float32[heads, 2*half], position: int32[], theta: float");
TENON_KERNEL(rope) {
  int64_t half = EXTENT(0, 1) / 2;
  int32_t position = *(const int32_t *)DATA(1);
  for (int64_t i = 0; i < half; ++i) {
    float angle = position * powf((float)TenonAnyGetFloat(&args[2]), -(float)i / half);
    float cosine = cosf(angle);
    float sine = sinf(angle);
    float *x = DATA(0);
    for (int64_t head = 0; head < EXTENT(0, 0); ++head, x += 2 * half) {
      float first = x[i];
      x[i] = first * cosine - x[i + half] * sine;
      x[i + half] = x[i + half] * cosine + first * sine;
    }
  }
  return 0;
}

TENON_SIGNATURE(store,
                "cpu: x: float32[heads, d], position: int32[],"
                "inout cache: float32[context, heads, d]");
TENON_KERNEL(store) {
  int32_t position = *(const int32_t *)DATA(1);
  if (check_position(position, EXTENT(2, 0))) return -1;
  int64_t size = EXTENT(0, 0) * EXTENT(0, 1);
  memcpy((float *)DATA(2) + position * size, DATA(0), size * sizeof(float));
  return 0;
}

// Grouped-query attention over the positions so far: a group of heads shares its keys and values.
TENON_SIGNATURE(attend,
                "cpu: q: float32[groups, heads, d], keys: float32[context, groups, d],"
                "values: float32[context, groups, d], position: int32[],"
                "scratch scores: float32[context], out y: float32[groups, heads, d]");
TENON_KERNEL(attend) {
  int32_t position = *(const int32_t *)DATA(3);
  if (check_position(position, EXTENT(1, 0))) return -1;
  int64_t groups = EXTENT(0, 0);
  int64_t heads = EXTENT(0, 1);
  int64_t d = EXTENT(0, 2);
  const float *q = DATA(0);
  float *scores = DATA(4);
  float *y = DATA(5);
  for (int64_t head = 0; head < groups * heads; ++head, q += d, y += d) {
    const float *keys = (const float *)DATA(1) + head / heads * d;
    const float *values = (const float *)DATA(2) + head / heads * d;
    float largest = -INFINITY;
    for (int64_t t = 0; t <= position; ++t) {
      float dot = 0;
      for (int64_t i = 0; i < d; ++i) dot += q[i] * keys[t * groups * d + i];
      scores[t] = dot / sqrtf(d);
      largest = fmaxf(largest, scores[t]);
    }
    float total = 0;
    for (int64_t t = 0; t <= position; ++t) {
      scores[t] = expf(scores[t] - largest);
      total += scores[t];
    }
    memset(y, 0, d * sizeof(float));
    for (int64_t t = 0; t <= position; ++t) {
      for (int64_t i = 0; i < d; ++i) y[i] += scores[t] / total * values[t * groups * d + i];
    }
  }
  return 0;
}

TENON_SIGNATURE(swiglu, "cpu: gate: float32[n], up: float32[n], out y: float32[n]");
TENON_KERNEL(swiglu) {
  const float *gate = DATA(0);
  const float *up = DATA(1);
  float *y = DATA(2);
  for (int64_t i = 0; i < EXTENT(0, 0); ++i) y[i] = gate[i] / (1 + expf(-gate[i])) * up[i];
  return 0;
}

TENON_SIGNATURE(add, "cpu: x: float32[n], inout sum: float32[n]");
TENON_KERNEL(add) {
  const float *x = DATA(0);
  float *sum = DATA(1);
  for (int64_t i = 0; i < EXTENT(0, 0); ++i) sum[i] += x[i];
  return 0;
}

TENON_SIGNATURE(argmax, "cpu: x: float32[n], out index: int32[]");
TENON_KERNEL(argmax) {
  const float *x = DATA(0);
  int32_t best = 0;
  for (int32_t i = 1; i < EXTENT(0, 0); ++i) best = x[i] > x[best] ? i : best;
  *(int32_t *)DATA(1) = best;
  return 0;
}
