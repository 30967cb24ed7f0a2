// A save loses nothing that it was not asked to replace.
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>

#include "scratch.h"

using tenon::Map;
using tenon::save_weights;
using tenon::Tensor;

// These stand in for the C library's functions, to behave as other file systems do.
#define STAND_IN extern "C" __attribute__((visibility("default")))
static bool next_close_fails, has_chmod = true, has_tmpfile = true;
static void (*on_sync)(bool is_folder);

static int fail_with(int error) {
  errno = error;
  return -1;
}

STAND_IN int close(int file) {
  long status = syscall(SYS_close, file);
  return std::exchange(next_close_fails, false) ? fail_with(ENOSPC) : int(status);
}

STAND_IN int fchmod(int file, mode_t mode) {
  return has_chmod ? int(syscall(SYS_fchmod, file, mode)) : fail_with(EPERM);
}

STAND_IN int open64(const char *path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  mode_t mode = va_arg(rest, mode_t);
  va_end(rest);
  if (!has_tmpfile && (flags & O_TMPFILE) == O_TMPFILE) return fail_with(EOPNOTSUPP);
  return int(syscall(SYS_openat, AT_FDCWD, path, flags, mode));
}

STAND_IN int fsync(int file) {
  struct stat status;
  CHECK(!fstat(file, &status));
  if (on_sync) on_sync(S_ISDIR(status.st_mode));
  return 0;
}

static Map some_weights() {
  static const float number = 1;
  return Map::of({{"a", Tensor::wrap(&number, {1})}});
}

static struct stat status_of(const char *path) {
  struct stat status;
  CHECK(!stat(path, &status));
  return status;
}

static bool is_alone() { return std::distance(std::filesystem::directory_iterator("."), {}) == 1; }
static bool is_untouched() { return read_file("old") == "precious" && is_alone(); }

static void a_refused_save_leaves_the_old_file() {
  write_file("old", "precious");
  auto save = [](const tenon::Any &name, const tenon::Any &value, const Map &metadata = {}) {
    save_weights("old", Map::of({{name, value}}), metadata);
  };
  Tensor fine = Tensor::empty({0}, tenon::dtype_of<float>());
  Tensor packed = Tensor::empty({2, 4}, {kDLFloat4_e2m1fn, 4, 1});
  float number = 0;
  CHECK_THROWS(save("a", nullptr), "TypeError", "`a` must be a tensor");
  CHECK_THROWS(save(1, fine), "TypeError", "name must be a string");
  CHECK_THROWS(save("\xff", fine), "ValueError", "not UTF-8");
  CHECK_THROWS(save("__metadata__", fine), "ValueError", "reserves");
  CHECK_THROWS(save("a", Tensor::empty({2}, {kDLComplex, 128, 1})), "ValueError", "no dtype");
  CHECK_THROWS(save("a", packed.select(0, 0).slice(0, 0, 3)), "ValueError", "whole byte");
  CHECK_THROWS(save("a", packed.slice(1, 0, 2)), "ValueError", "`a`: its elements are packed");
  CHECK_THROWS(save("a", fine, Map::of({{"step", 1}})), "TypeError", "metadata value of `step`");
  CHECK_THROWS(save("a", Tensor::wrap(&number, {1}, {kDLVulkan, 0})), nullptr, "");
  CHECK_THROWS(save_weights("absent/new", Map::of({})), "FileNotFoundError", "absent/new");
  CHECK_THROWS(save_weights(".", Map::of({})), "OSError", "not a file");
  CHECK_THROWS(save_weights("model.safetensors.index.json", Map::of({})), "ValueError", "index");
  CHECK(is_untouched());
}

// As on a network file system whose server is full.
static void a_write_that_fails_at_close_leaves_the_old_file() {
  write_file("old", "precious");
  on_sync = [](bool) { next_close_fails = true; };
  CHECK_THROWS(save_weights("old", some_weights()), "OSError", "No space left");
  on_sync = nullptr;
  CHECK(is_untouched());
}

static void the_file_is_synced_before_the_rename_and_the_folder_after() {
  write_file("old", "precious");
  static int syncs;
  syncs = 0;
  on_sync = [](bool is_folder) {
    CHECK(is_folder == (++syncs == 2));
    CHECK(is_folder == (read_file("old") != "precious"));
  };
  save_weights("old", some_weights());
  on_sync = nullptr;
  CHECK(syncs == 2 && is_alone());
}

static void a_killed_save_leaves_nothing() {
  int probe = open(".", O_TMPFILE | O_RDWR, 0600);
  if (probe < 0) return;
  close(probe);
  write_file("old", "precious");
  pid_t child = fork();
  if (child == 0) {
    on_sync = [](bool) { raise(SIGKILL); };
    save_weights("old", some_weights());
    _exit(0);
  }
  int status = 0;
  CHECK(waitpid(child, &status, 0) == child && WIFSIGNALED(status) && is_untouched());
}

static void the_new_file_has_the_old_ones_owner_mode_and_attributes() {
  CHECK(!unlink("old"));
  umask(022);
  save_weights("old", some_weights());
  CHECK((status_of("old").st_mode & 0777) == 0644);
  // Only root can give it away, and not every file system has attributes.
  bool is_given_away = !chown("old", 1234, 4321);
  bool has_attribute = !setxattr("old", "user.origin", "hub", 3, 0);
  CHECK(!chmod("old", 0660));
  save_weights("old", some_weights());
  struct stat status = status_of("old");
  char value[8];
  CHECK((status.st_mode & 0777) == 0660);
  CHECK(!is_given_away || (status.st_uid == 1234 && status.st_gid == 4321));
  CHECK(!has_attribute || getxattr("old", "user.origin", value, sizeof value) == 3);
}

static void a_mount_with_no_chmod_takes_a_save() {
  write_file("old", "precious");
  has_chmod = false;
  save_weights("old", some_weights());
  has_chmod = true;
  CHECK(tenon::load_weights("old").size() == 1 && is_alone());
}

static void equal_saves_are_equal_bytes() {
  Tensor x = some_weights()["a"].as<Tensor>();
  std::vector<std::pair<tenon::Any, tenon::Any>> tensors, notes;
  for (const char *name : {"a", "b", "c", "d", "e", "f", "g", "h"}) {
    tensors.emplace_back(name, x);
    notes.emplace_back(name, name);
  }
  save_weights("old", Map::of(tensors), Map::of(notes));
  std::string first = read_file("old");
  save_weights("old", Map::of({tensors.rbegin(), tensors.rend()}),
               Map::of({notes.rbegin(), notes.rend()}));
  CHECK(read_file("old") == first);
}

int main() {
  Scratch scratch;
  a_killed_save_leaves_nothing();
  equal_saves_are_equal_bytes();
  for (bool has : {true, false}) {
    has_tmpfile = has;
    a_refused_save_leaves_the_old_file();
    a_write_that_fails_at_close_leaves_the_old_file();
    the_file_is_synced_before_the_rename_and_the_folder_after();
    the_new_file_has_the_old_ones_owner_mode_and_attributes();
    a_mount_with_no_chmod_takes_a_save();
  }
}
