/* A load gives the code that is in the file, however the file is being changed or merely touched.
 * Every version has the same size, build id and modification time, as in an image layer. */
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "modules.h"

static char content[1 << 20];
static size_t size;
static int64_t latest;
static int is_deploying;

static void write_version(const char *path, int flags, int64_t version) {
  memcpy((char *)memmem(content, size, "<stamp>", 8) + 8, &version, sizeof version);
  int file = open(path, O_WRONLY | O_CREAT | flags, 0700);
  CHECK(write(file, content, size) == (ssize_t)size);
  CHECK(!futimens(file, (struct timespec[]){{1, 0}, {1, 0}}) && !close(file));
}

static int64_t version_at(const char *path) {
  TVMFFIAny module = load(path);
  int64_t version = ask(module, "version", TenonAnyNone());
  TenonAnyRelease(&module);
  return version;
}

static void rename_a_new_file(void) {
  write_version("next", O_EXCL, ++latest);
  CHECK(!rename("next", "live.so"));
}

/* Goes back and forth between two files, so the path can return to the one that a load opened. */
static void flip_a_link(void) {
  if (++latest % 2 && access("pair", F_OK)) {
    write_version("odd", O_EXCL, 1), write_version("even", O_EXCL, 0);
    CHECK(!mkdir("pair", 0700));
  }
  CHECK(!symlink(latest % 2 ? "odd" : "even", "next") && !rename("next", "live.so"));
}

static void (*deploy)(void);

static void *deployer(void *unused) {
  for (int i = 0; i < 4; ++i) deploy();
  __atomic_store_n(&is_deploying, 0, __ATOMIC_RELEASE);
  return unused;
}

static void load_during_deployments(void) {
  pthread_t thread;
  is_deploying = 1;
  CHECK(!pthread_create(&thread, NULL, deployer, NULL));
  while (__atomic_load_n(&is_deploying, __ATOMIC_ACQUIRE)) version_at("./live.so");
  CHECK(!pthread_join(thread, NULL));
}

static void replacement_during_a_load_leaves_no_stale_code(void) {
  (deploy = rename_a_new_file)();
  for (int round = 0; round < scaled(150, 3); ++round) {
    load_during_deployments();
    CHECK(version_at("./live.so") == latest);
  }
  deploy = flip_a_link;
  for (int round = 0; round < scaled(50, 2); ++round) {
    latest = 0;
    deploy();
    load_during_deployments();
    CHECK(version_at("./odd") == 1 && version_at("./even") == 0);
    CHECK(!rmdir("pair") && !unlink("odd") && !unlink("even"));
  }
  CHECK(!unlink("live.so"));
}

/* Waits until a change would give the file another change time. */
static void let_the_clock_tick(const char *path) {
  struct stat before, now;
  CHECK(!stat(path, &before));
  do {
    CHECK(!usleep(1000) && !utimensat(AT_FDCWD, ".", NULL, 0) && !stat(".", &now));
  } while (!memcmp(&before.st_ctim, &now.st_ctim, sizeof now.st_ctim));
}

static void times_and_permissions_are_not_contents(void) {
  write_version("touched.so", O_EXCL, 5);
  CHECK(version_at("./touched.so") == 5);
  let_the_clock_tick("touched.so");
  CHECK(!utimensat(AT_FDCWD, "touched.so", NULL, 0) && version_at("./touched.so") == 5);
  CHECK(!chmod("touched.so", 0500) && version_at("./touched.so") == 5);
  CHECK(!rename("touched.so", "moved.so") && version_at("./moved.so") == 5 && !unlink("moved.so"));
}

/* In a child, since the loaded library is ruined and its destructors would crash. */
static void overwriting_is_refused(int flags, int64_t version) {
  int status;
  if (!fork()) {
    write_version("overwritten.so", O_EXCL, 1);
    CHECK(version_at("./overwritten.so") == 1);
    let_the_clock_tick("overwritten.so");
    write_version("overwritten.so", flags, version);
    TVMFFIObjectHandle module;
    CHECK_FAILS(TenonModuleLoad("./overwritten.so", &module), "RuntimeError", "in place");
    _exit(0);
  }
  CHECK(wait(&status) > 0 && status == 0 && !unlink("overwritten.so"));
}

int main(void) {
  char folder[] = "/tmp/tenon changing XXXXXX";
  FILE *original = fopen(KERNEL("stamped"), "rb");
  size = fread(content, 1, sizeof content, original);
  CHECK(feof(original) && !fclose(original) && mkdtemp(folder) && !chdir(folder));
  overwriting_is_refused(0, 2);
  overwriting_is_refused(O_TRUNC, 2);
  /* The same bytes, but truncating has discarded the pages that the loader relocated. */
  overwriting_is_refused(O_TRUNC, 1);
  times_and_permissions_are_not_contents();
  replacement_during_a_load_leaves_no_stale_code();
  CHECK(!rmdir(folder));
  return 0;
}
