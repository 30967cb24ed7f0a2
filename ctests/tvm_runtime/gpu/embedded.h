// Embedded modules for the simulator that the environment names.
#include "check.h"
#include "payload.h"
#include "sim.h"
#include "wrapper/throws.h"

inline const Sim *sim = sim_open(getenv(getenv("TENON_CUDA_LIBRARY") ? "TENON_CUDA_LIBRARY"
                                                                     : "TENON_HIP_LIBRARY"));
inline const bool is_cuda = sim->device_type == kDLCUDA;
inline const std::string KIND = is_cuda ? "cuda" : "hip";

inline DLDevice gpu(int id) { return {DLDeviceType(sim->device_type), id}; }

inline std::string payload_of(const Embedded &kernel, const char *format = nullptr) {
  size_t size;
  void *image = sim->image(kernel.name.c_str(), true, &size);
  std::string code(static_cast<char *>(image), size);
  free(image);
  return payload_with(kernel, format ? format : is_cuda ? "cubin" : "hsaco", code);
}

inline tenon::Module load_payload(const std::string &bytes) { return load_embedded(KIND, bytes); }

inline tenon::Tensor empty_on(DLDevice device, int64_t count) {
  return tenon::Tensor::empty({count}, FLOAT32, device);
}
