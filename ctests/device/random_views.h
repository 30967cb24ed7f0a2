/* Copies between seeded random views, checked against plain loops. */
#include "device.h"

enum { CELLS = 700, MAX_AXES = 3 };

typedef struct {
  int64_t first, strides[MAX_AXES];
} Strided;

static unsigned seed = 1;
static int below(int limit) { return rand_r(&seed) % limit; }

/* Permuted, with gaps and reversed axes; `loose` also lets elements repeat. */
static Strided random_strides(int ndim, const int64_t *shape, int loose) {
  Strided made = {0};
  int64_t span = 1, last = 0;
  for (int i = 0, turn = below(MAX_AXES); i < ndim; ++i) {
    int axis = (i + turn) % ndim;
    int64_t stride = loose ? below(7) : span * (below(3) ? 1 : 2);
    span = stride * shape[axis] + !below(3);
    last += stride * (shape[axis] - 1);
    made.strides[axis] = below(5) ? stride : -stride;
    if (made.strides[axis] < 0) made.first += stride * (shape[axis] - 1);
  }
  made.first += below(loose ? 30 : CELLS - last);
  return made;
}

static int64_t cell(const Strided *of, int ndim, const int64_t *shape, int64_t index) {
  int64_t at = of->first;
  for (int axis = ndim; axis--; index /= shape[axis]) at += index % shape[axis] * of->strides[axis];
  return at;
}

/* With `one_buffer` the views may overlap, and exactly those that do must be refused. */
static void copy_random_views(Handle on, DLDevice from, DLDevice to, int one_buffer, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    int ndim = below(MAX_AXES + 1), count = 1, overlaps = 0;
    int64_t shape[MAX_AXES];
    for (int axis = 0; axis < ndim; ++axis) count *= shape[axis] = 1 + below(4);
    Strided a = random_strides(ndim, shape, one_buffer || !below(4));
    Strided b = random_strides(ndim, shape, one_buffer);
    Handle target = ramp(to, CELLS, 0), source = one_buffer ? target : ramp(from, CELLS, 1000);
    float expected[CELLS];
    char is_written[CELLS] = {0};
    for (int i = 0; i < CELLS; ++i) expected[i] = i;
    for (int i = 0; i < count; ++i) overlaps |= is_written[cell(&b, ndim, shape, i)]++;
    for (int i = 0; i < count; ++i) overlaps |= one_buffer && is_written[cell(&a, ndim, shape, i)];
    for (int i = 0; i < count && !overlaps; ++i) {
      expected[cell(&b, ndim, shape, i)] = (one_buffer ? 0 : 1000) + cell(&a, ndim, shape, i);
    }
    Handle read = view(source, a.first, ndim, shape, a.strides);
    Handle written = view(target, b.first, ndim, shape, b.strides);
    if (overlaps) {
      CHECK_FAILS(TenonStreamCopy(on, read, written), "ValueError", "overlap");
    } else {
      CHECK_OK(TenonStreamCopy(on, read, written));
    }
    CHECK_OK(TenonStreamSynchronize(on));
    Handle found = copy_to(HOST, target);
    CHECK(!memcmp(floats(found), expected, sizeof expected));
    RELEASE(read, written, found, target, one_buffer ? NULL : source);
  }
}
