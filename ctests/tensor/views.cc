// Slices, selections, permutations and reshapes: what they see, keep and refuse.
#include <numeric>
#include <tenon/tenon.hpp>

#include "fixtures.h"
#include "wrapper/throws.h"

using tenon::Tensor;
using Ints = std::vector<int64_t>;

static int64_t numbers[24];

static Ints shape_of(const Tensor &tensor) { return {tensor->shape, tensor->shape + tensor->ndim}; }

// In row-major order, read as a kernel on upstream's headers would: with no `byte_offset`.
static Ints elements_of(const Tensor &tensor) {
  Ints elements;
  for (int64_t at = 0; at < tensor.size(); ++at) {
    int64_t offset = 0, rest = at;
    for (int axis = tensor->ndim - 1; axis >= 0; --axis) {
      offset += rest % tensor->shape[axis] * tensor->strides[axis];
      rest /= tensor->shape[axis];
    }
    elements.push_back(static_cast<int64_t *>(tensor->data)[offset]);
  }
  CHECK(tensor->byte_offset == 0);
  return elements;
}

static Tensor wrap(DLTensor description, uint64_t flags = 0, int *released = nullptr) {
  TVMFFIObjectHandle tensor = nullptr;
  CHECK_OK(TenonTensorWrap(&description, flags, released, released ? count_release : nullptr,
                           &tensor));
  return Tensor(tensor);
}

static void views_see_the_right_elements(const Tensor &x) {
  CHECK(elements_of(x.select(0, 1).select(0, 2)) == (Ints{20, 21, 22, 23}));
  CHECK(elements_of(x.select(-1, 3).slice(1, 0, 3, 2)) == (Ints{3, 11, 15, 23}));
  CHECK(elements_of(x.reshape({-1}).slice(0, 23, -1, -10)) == (Ints{23, 13, 3}));
  CHECK(elements_of(x.reshape({24}).slice(0, 5, 24, INT64_MAX)) == Ints{5});
  CHECK(elements_of(x.reshape({24}).slice(0, 5, -1, INT64_MIN)) == Ints{5});
  CHECK(shape_of(x.permute({2, 0, -2})) == (Ints{4, 2, 3}));
  CHECK(elements_of(x.permute({2, 0, 1}).select(0, 1)) == (Ints{1, 5, 9, 13, 17, 21}));
  CHECK(elements_of(x.slice(2, 1, 2).reshape({3, 1, 2})) == (Ints{1, 5, 9, 13, 17, 21}));

  Tensor scalar = x.reshape({24}).select(0, 7);
  CHECK(scalar->ndim == 0 && elements_of(scalar.permute({}).reshape({1, 1})) == Ints{7});
  Tensor nothing = x.slice(1, 3, 3);
  CHECK(shape_of(nothing) == (Ints{2, 0, 4}) && nothing->data == x->data);
  CHECK(shape_of(nothing.reshape({-1, 5})) == (Ints{0, 5}));
}

static void a_view_that_leaves_its_parent_is_refused(const Tensor &x) {
  CHECK_THROWS(x.slice(1, 0, 4), "IndexError",
               "0:4:1 is out of range for axis 1 of shape [2, 3, 4]");
  CHECK_THROWS(x.slice(1, -1, 2), "IndexError", "out of range");
  CHECK_THROWS(x.slice(1, 2, 1), "IndexError", "out of range");
  CHECK_THROWS(x.slice(1, 3, 0, -1), "IndexError", "out of range");
  CHECK_THROWS(x.slice(1, 2, -2, -1), "IndexError", "out of range");
  CHECK_THROWS(x.slice(1, 0, 1, 0), "ValueError", "step");
  CHECK_THROWS(x.slice(1, 0, 2).select(1, 2), "IndexError", "index 2");
  CHECK_THROWS(x.select(0, -1), "IndexError", "index -1");
  CHECK_THROWS(x.select(3, 0), "IndexError", "no axis 3");
  CHECK_THROWS(x.select(INT64_MIN, 0), "IndexError", "no axis");
  CHECK_THROWS(x.permute({0, 1}), "ValueError", "each axis");
  CHECK_THROWS(x.permute({0, 2, -1}), "ValueError", "each axis");
  CHECK_THROWS(x.reshape({5, -1}), "ValueError", "numbers of elements differ");
  CHECK_THROWS(x.reshape({INT64_C(1) << 62, 4, 6}), "ValueError", "numbers of elements differ");
  CHECK_THROWS(x.reshape({-1, -1}), "ValueError", "only one");
  CHECK_THROWS(x.slice(0, 0, 0).reshape({0, -1}), "ValueError", "any extent");
  CHECK_THROWS(x.slice(0, 0, 0).reshape({0, INT64_MAX, 2}), "ValueError", "cannot reshape");
  CHECK_THROWS(x.reshape({24}).select(0, 0).select(0, 0), "IndexError", "no axis 0");
  CHECK_THROWS(x.permute({0, 2, 1}).reshape({24}), "ValueError", "would need a copy");
  TVMFFIObjectHandle view = nullptr;
  CHECK_FAILS(TenonTensorReshape(x.handle(), nullptr, 1, &view), "ValueError", "`shape` is NULL");
  CHECK_FAILS(TenonTensorPermute(x.handle(), numbers, -1, &view), "ValueError", "-1 values");
  CHECK_FAILS(TenonTensorSelect(nullptr, 0, 0, &view), "ValueError", "`tensor` is NULL");
}

static void a_view_keeps_the_memory_and_its_flag_but_no_other_view() {
  int released = 0;
  int64_t shape[] = {23};
  DLTensor description = TenonDLTensor(numbers, tenon::dtype_of<int64_t>(), 1, shape);
  description.byte_offset = 8;
  Tensor first = wrap(description, DLPACK_FLAG_BITMASK_READ_ONLY, &released).slice(0, 1, 5);
  Tensor second = first.slice(0, 1, 3);
  CHECK(strong_count(first.handle()) == 1);
  first = Tensor();
  uint64_t flags = 0;
  CHECK_OK(TenonTensorGetFlags(second.handle(), &flags));
  CHECK(flags == DLPACK_FLAG_BITMASK_READ_ONLY && elements_of(second) == (Ints{3, 4}));
  CHECK(released == 0);
  second = Tensor();
  CHECK(released == 1);
}

static void packed_elements_are_cut_at_whole_bytes() {
  int64_t shape[] = {4, 6};
  Tensor packed = wrap(TenonDLTensor(numbers, TenonDataType(kDLInt, 4), 2, shape));
  CHECK(packed.select(0, 1)->data == reinterpret_cast<char *>(numbers) + 3);
  CHECK_THROWS(packed.slice(1, 1, 3), "ValueError", "whole byte");
}

static void a_buffer_handle_is_never_moved() {
  Tensor buffer = Tensor::wrap(numbers, {4, 6}, {kDLVulkan, 0}).select(0, 1).slice(0, 1, 2);
  CHECK(buffer->data == numbers && buffer->byte_offset == 7 * sizeof(int64_t));
  CHECK(Tensor::wrap(numbers, {4, 6}, {kDLCUDA, 3}).select(0, 1)->data == numbers + 6);
}

int main() {
  std::iota(numbers, numbers + 24, 0);
  Tensor x = Tensor::wrap(numbers, {2, 3, 4});
  views_see_the_right_elements(x);
  a_view_that_leaves_its_parent_is_refused(x);
  a_view_keeps_the_memory_and_its_flag_but_no_other_view();
  packed_elements_are_cut_at_whole_bytes();
  a_buffer_handle_is_never_moved();
}
