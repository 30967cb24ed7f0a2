// A kernel library as its authors write them: upstream's C++ headers, and nothing of Tenon's.
#include <tvm/ffi/container/map.h>
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/error.h>
#include <tvm/ffi/extra/c_env_api.h>
#include <tvm/ffi/function.h>
#include <tvm/ffi/rvalue_ref.h>

namespace ffi = tvm::ffi;
using Counts = ffi::Map<ffi::String, int64_t>;

static ffi::Tensor scale(ffi::TensorView x, double factor) {
  TVM_FFI_CHECK(x.ndim() == 1, ValueError) << "x must be a vector";
  auto y = ffi::Tensor::FromEnvAlloc(TVMFFIEnvTensorAlloc, x.shape(), x.dtype(), x.device());
  for (int64_t i = 0; i < x.size(0); ++i) {
    static_cast<float *>(y.data_ptr())[i] = static_cast<float *>(x.data_ptr())[i] * factor;
  }
  return y;
}

static int64_t look_up(Counts counts, ffi::String key) { return counts.at(key); }

static Counts with_key(ffi::RValueRef<Counts> given, ffi::String key, int64_t value) {
  Counts counts = *std::move(given);
  counts.Set(key, value);
  return counts;
}

static void *stream_of(DLDevice device) {
  return TVMFFIEnvGetStream(device.device_type, device.device_id);
}

static void throw_standard() { throw std::runtime_error("a standard exception"); }

TVM_FFI_DLL_EXPORT_TYPED_FUNC(scale, scale);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(look_up, look_up);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(with_key, with_key);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(stream_of, stream_of);
TVM_FFI_DLL_EXPORT_TYPED_FUNC(throw_standard, throw_standard);
