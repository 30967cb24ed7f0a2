/* Which device is the default, and why the others are not. A driver starts once, so each case has a
 * process of its own. The arguments: CUDA's and HIP's simulators, then each less a symbol. */
#include <limits.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../device.h"

static char **files;

#define CASE for (int once = is_child(); once; fflush(NULL), _exit(0))

static int is_child(void) {
  int status;
  pid_t child = fork();
  if (child) CHECK(waitpid(child, &status, 0) == child && status == 0);
  return !child;
}

static void expect_default(int device_type, int device_id) {
  CHECK_OK(TenonDeviceDefault(&device));
  CHECK((int)device.device_type == device_type && device.device_id == device_id);
}

static void expect_report(const char *phrase) {
  TVMFFIAny report;
  CHECK_OK(TenonDeviceReport(&report));
  TVMFFIByteArray text = TenonAnyGetText(&report);
  if (!bytes_contain(text, phrase)) fprintf(stderr, "%.*s", (int)text.size, text.data);
  CHECK(bytes_contain(text, phrase));
  TenonAnyRelease(&report);
}

static void expect_unusable(int device_type, const char *why) {
  int32_t count = -1;
  Handle none;
  CHECK_OK(TenonDeviceCount(device_type, &count));
  CHECK(count == 0);
  CHECK_FAILS(TenonStreamCreate(device_type, 0, &none), "RuntimeError", why);
  expect_report(why);
}

static void the_first_back_end_with_a_device_wins(void) {
  CASE {
    expect_default(kDLROCM, 0);
    CHECK(!dlopen(files[0], RTLD_NOW | RTLD_NOLOAD));
    expect_report("cuda:1  Simulated GPU 1, sm_86");
    expect_report(files[1]);
    CHECK(!sim_open(files[0])->counters().retains);
  }
  CASE {
    setenv("TENON_SIM_HIP", "devices=0", 1);
    expect_default(kDLCUDA, 0);
    expect_unusable(kDLROCM, "hipInit failed: no ROCm-capable device is detected (100)");
  }
  CASE {
    setenv("TENON_HIP_LIBRARY", "/absent/hip.so", 1);
    setenv("TENON_SIM_CUDA", "devices=0", 1);
    expect_default(kDLCPU, 0);
    expect_unusable(kDLROCM, "/absent/hip.so");
    expect_unusable(kDLCUDA, "cuInit failed: no CUDA-capable device is detected (100)");
    setenv("TENON_DEVICE", "cuda", 1);
    CHECK_FAILS(TenonDeviceDefault(&device), "RuntimeError", "(100)");
    CHECK(sim_open(files[0])->counters().inits == 1);
  }
}

static void unfit_drivers_are_never_started(void) {
  CASE {
    setenv("TENON_CUDA_LIBRARY", files[2], 1);
    setenv("TENON_HIP_LIBRARY", files[3], 1);
    expect_unusable(kDLCUDA, "cuGraphLaunch");
    expect_unusable(kDLROCM, "hipGetDevicePropertiesR0600");
    CHECK(!sim_open(files[2])->calls(NULL) && !sim_open(files[3])->calls(NULL));
  }
  CASE {
    setenv("TENON_SIM_CUDA", "version=11080", 1);
    setenv("TENON_SIM_HIP", "version=50700000", 1);
    expect_unusable(kDLCUDA, "11.8 (11080), is too old");
    expect_unusable(kDLROCM, "5.7 (50700000), is too old");
    CHECK(!sim_open(files[0])->counters().inits);
  }
  CASE {
    setenv("TENON_SIM_CUDA", "stub=1", 1);
    expect_unusable(kDLCUDA, "link stub, and no driver (34)");
    expect_report(files[0]);
  }
  for (int nth = 1; nth <= 5; nth += scaled(1, 4)) {
    CASE {
      sim = sim_open(files[1]);
      sim->fail(NULL, nth, 999);
      expect_default(kDLCUDA, 0);
      expect_unusable(kDLROCM, sim->failed());
    }
  }
}

static void the_environment_names_a_device(void) {
  CASE {
    setenv("TENON_DEVICE", "cpu", 1);
    expect_default(kDLCPU, 0);
    CHECK(!dlopen(files[0], RTLD_NOW | RTLD_NOLOAD));
    setenv("TENON_DEVICE", "cuda:1", 1);
    expect_default(kDLCUDA, 1);
    CHECK(!dlopen(files[1], RTLD_NOW | RTLD_NOLOAD));
    setenv("TENON_DEVICE", "rocm", 1);
    expect_default(kDLROCM, 0);
    setenv("TENON_DEVICE", "cuda:2", 1);
    CHECK_FAILS(TenonDeviceDefault(&device), "RuntimeError", "no device cuda:2");
    const char *malformed[] = {"gpu", "cuda:", "cuda:-1", "cuda:1x", "cuda:4294967296", "\xff"};
    for (int i = 0; i < COUNT(malformed); ++i) {
      setenv("TENON_DEVICE", malformed[i], 1);
      CHECK_FAILS(TenonDeviceDefault(&device), "ValueError", "TENON_DEVICE");
    }
    expect_report("No default device");
  }
}

static void a_mapped_copy_of_hip_is_preferred(void) {
  char folder[] = "/tmp/tenon-XXXXXX", link[PATH_MAX];
  CHECK(mkdtemp(folder));
  snprintf(link, sizeof link, "%s/libamdhip64.so.6.1", folder);
  CHECK_OK(symlink(files[1], link));
  CASE {
    unsetenv("TENON_HIP_LIBRARY");
    CHECK(sim_open(link));
    expect_report(link);
  }
  CHECK_OK(unlink(link) || rmdir(folder));
}

int main(int argc, char **argv) {
  CHECK(argc == 5);
  files = argv + 1;
  unsetenv("TENON_DEVICE");
  setenv("TENON_CUDA_LIBRARY", files[0], 1);
  setenv("TENON_HIP_LIBRARY", files[1], 1);
  the_first_back_end_with_a_device_wins();
  unfit_drivers_are_never_started();
  the_environment_names_a_device();
  a_mapped_copy_of_hip_is_preferred();
  return 0;
}
