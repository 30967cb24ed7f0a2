/* Finding ACL's library, and choosing an NPU. Usage: selection ACL INCOMPLETE_ACL CUDA */
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"
#include "sim.h"

static const char *acl, *incomplete, *cuda;
static char root[] = "/tmp/tenon-ascend-XXXXXX", folder[64], file[96];

static int default_is(int type, int id) {
  DLDevice device;
  return !TenonDeviceDefault(&device) && (int)device.device_type == type && device.device_id == id;
}

static void ascend_comes_before_the_cpu(void) {
  setenv("TENON_ASCEND_LIBRARY", acl, 1);
  CHECK(default_is(kDLAscend, 0));
  TVMFFIObjectHandle properties;
  CHECK_OK(TenonDeviceProperties(kDLAscend, 1, &properties));
  TVMFFIObjectDecRef(properties);
  CHECK(!sim_open(acl)->counters().retains);
}

static void ascend_comes_after_cuda(void) {
  setenv("TENON_ASCEND_LIBRARY", acl, 1);
  setenv("TENON_CUDA_LIBRARY", cuda, 1);
  CHECK(default_is(kDLCUDA, 0) && !dlopen(acl, RTLD_NOW | RTLD_NOLOAD));
}

static void npu_is_a_name_for_it(void) {
  setenv("TENON_ASCEND_LIBRARY", acl, 1);
  setenv("TENON_DEVICE", "npu:1", 1);
  CHECK(default_is(kDLAscend, 1));
}

static void is_passed_over(const char *why) {
  TVMFFIObjectHandle none;
  CHECK(default_is(kDLCPU, 0));
  CHECK_FAILS(TenonStreamCreate(kDLAscend, 0, &none), "RuntimeError", why);
}

static void a_missing_function_is_named_and_nothing_starts(void) {
  setenv("TENON_ASCEND_LIBRARY", incomplete, 1);
  is_passed_over("aclrtStreamWaitEvent");
  CHECK(!sim_open(incomplete)->calls(NULL));
}

static void a_machine_with_no_npu_says_so(void) {
  setenv("TENON_ASCEND_LIBRARY", acl, 1);
  setenv("TENON_SIM_ASCEND", "devices=0", 1);
  is_passed_over("ACL_ERROR_RT_NO_DEVICE");
}

static void the_toolkits_folder_is_searched(void) {
  setenv("ASCEND_HOME_PATH", root, 1);
  CHECK(default_is(kDLAscend, 0));
}

static void a_loaded_copy_is_found(void) {
  CHECK(dlopen(file, RTLD_NOW));
  CHECK(default_is(kDLAscend, 0));
}

int main(int argc, char **argv) {
  CHECK(argc == 4 && mkdtemp(root));
  acl = argv[1], incomplete = argv[2], cuda = argv[3];
  snprintf(folder, sizeof folder, "%s/lib64", root);
  snprintf(file, sizeof file, "%s/libascendcl.so", folder);
  CHECK(!mkdir(folder, 0700) && !symlink(acl, file));
  unsetenv("TENON_DEVICE");
  unsetenv("TENON_ASCEND_LIBRARY");
  setenv("TENON_CUDA_LIBRARY", folder, 1);
  setenv("TENON_HIP_LIBRARY", folder, 1);
  void (*tests[])(void) = {ascend_comes_before_the_cpu,
                           ascend_comes_after_cuda,
                           npu_is_a_name_for_it,
                           a_missing_function_is_named_and_nothing_starts,
                           a_machine_with_no_npu_says_so,
                           the_toolkits_folder_is_searched,
                           a_loaded_copy_is_found};
  int failures = 0;
  for (int i = 0, status; i < COUNT(tests); ++i) {
    pid_t child = fork();
    if (!child) tests[i](), exit(0);
    failures += waitpid(child, &status, 0) != child || status;
  }
  CHECK(!unlink(file) && !rmdir(folder) && !rmdir(root));
  return failures;
}
