// Files and folders as they are found, whole or not.
#include <sys/stat.h>
#include <sys/syscall.h>

#include "scratch.h"

using tenon::load_weights;
using tenon::Map;
using tenon::Tensor;

static std::string entry(const std::string &name, int start, int end) {
  return '"' + name + R"(":{"dtype":"U8","shape":[)" + std::to_string(end - start) +
         R"(],"data_offsets":[)" + std::to_string(start) + "," + std::to_string(end) + "]}";
}

static void every_placement_gives_aligned_tensors() {
  std::string header = "{" + entry("a", 0, 3) + "," + entry("b", 3, 8) + "}";
  for (int spaces = 0; spaces < 64; ++spaces, header += ' ') {
    write_file("placed", file_of(header, "abcdefgh"));
    Map weights = load_weights("placed");
    CHECK(bytes_of(weights["a"]) == "abc" && bytes_of(weights["b"]) == "defgh");
    for (const char *name : {"a", "b"}) {
      Tensor tensor = weights[name].as<Tensor>();
      CHECK(reinterpret_cast<uintptr_t>(tensor->data) % 64 == 0 && tensor->byte_offset == 0);
      tensor.data<uint8_t>()[0] = '!';
    }
    CHECK(read_file("placed") == file_of(header, "abcdefgh"));
    CHECK(read_file("/proc/self/maps").find("/placed") == std::string::npos);
  }
}

static void bad_files_say_what_is_wrong() {
  auto load = [](const std::string &bytes) {
    write_file("bad", bytes);
    return load_weights("bad");
  };
  std::string whole = file_of("{" + entry("a", 0, 4) + "}", "abcd");
  for (size_t size = 0; size < whole.size(); ++size) {
    CHECK_THROWS(load(whole.substr(0, size)), "ValueError", "from bad: it is cut short");
  }
  CHECK_THROWS(load(whole + "xy"), "ValueError", "2 bytes after its tensors");
  CHECK_THROWS(load("version https://git-lfs.github.com/spec/v1\noid sha256:0\n"), "ValueError",
               "Git LFS pointer");
  CHECK_THROWS(load("PK\x03\x04 a checkpoint"), "ValueError", "zip archive");
  CHECK_THROWS(load("<!DOCTYPE html><html>"), "ValueError", "not a safetensors file");
  CHECK_THROWS(load(file_of("{\"a\":", "")), "ValueError", "header is invalid");
  CHECK_THROWS(load(file_of("{" + entry("gap", 1, 4) + "}", "abcd")), "ValueError", "`gap`");
  CHECK_THROWS(load(file_of(R"({"a":{"dtype":"Q4","shape":[],"data_offsets":[0,1]}})", "a")),
               "ValueError", "Q4");
  auto huge = R"({"a":{"dtype":"U8","shape":[0,9223372036854775808],"data_offsets":[0,0]}})";
  CHECK_THROWS(load(file_of(huge, "")), "ValueError", "`a` has a huge extent");
  CHECK_THROWS(load_weights("absent"), "FileNotFoundError", "absent");
  CHECK(!mkfifo("pipe", 0600));
  CHECK_THROWS(load_weights("pipe"), "ValueError", "not a file");
  CHECK(load(file_of("{}", "")).size() == 0);
}

static void folders_load_by_their_index() {
  const std::string one = "model-00001-of-00002.safetensors";
  const std::string two = "model-00002-of-00002.safetensors";
  CHECK(!mkdir("sharded", 0700));
  CHECK_THROWS(load_weights("sharded"), "ValueError", "it has no *.safetensors");
  write_file("sharded/" + one,
             file_of("{" + entry("a", 0, 2) + "," + entry("b", 2, 3) + "}", "aax"));
  CHECK_THROWS(load_weights("sharded"), "ValueError", "but no index");

  const std::string index = "sharded/model.safetensors.index.json";
  auto places = [&](const std::string &name, const std::string &file) {
    return R"({"metadata":{},"weight_map":{"a":")" + one + "\",\r\n\"" + name + "\":\"" +
           file + "\"}}";
  };
  write_file(index, places("b", two));
  CHECK_THROWS(load_weights("sharded"), "FileNotFoundError", two.c_str());
  write_file("sharded/" + two, file_of("{" + entry("b", 0, 3) + "}", "bbb"));
  for (const char *mark : {"", "\xef\xbb\xbf"}) {
    write_file(index, mark + places("b", two));
    for (const std::string &path : {std::string("sharded"), index}) {
      Map weights = load_weights(path);
      CHECK(weights.size() == 2 && bytes_of(weights["a"]) == "aa");
      CHECK(bytes_of(weights["b"]) == "bbb");
    }
  }
  write_file(index, places("c", two));
  CHECK_THROWS(load_weights("sharded"), "ValueError", "places `c` in");
  write_file(index, places("b", "../placed"));
  CHECK_THROWS(load_weights("sharded"), "ValueError", "outside its folder");
  write_file(index, "{}");
  CHECK_THROWS(load_weights("sharded"), "ValueError", "`weight_map`");

  CHECK(!mkdir("single", 0700));
  write_file("single/adapter.safetensors", read_file("sharded/" + two));
  write_file("single/._adapter.safetensors", "from macOS");
  CHECK(load_weights("single").size() == 1);
  write_file("single/other.safetensors", "");
  CHECK_THROWS(load_weights("single"), "ValueError", "name one of its files");
}

static void a_failed_save_leaves_the_old_file() {
  CHECK(!mkdir("saved", 0700));
  write_file("saved/old", "precious");
  auto save = [](const tenon::Any &name, const tenon::Any &value, const Map &metadata = {}) {
    tenon::save_weights("saved/old", Map::of({{name, value}}), metadata);
  };
  Tensor fine = Tensor::empty({0}, tenon::dtype_of<float>());
  float number = 0;
  CHECK_THROWS(save("a", 1), "TypeError", "`a` must be a tensor");
  CHECK_THROWS(save(1, fine), "TypeError", "name must be a string");
  CHECK_THROWS(save("\xff", fine), "ValueError", "not UTF-8");
  CHECK_THROWS(save("__metadata__", fine), "ValueError", "reserves");
  CHECK_THROWS(save("a", Tensor::empty({2}, {kDLComplex, 128, 1})), "ValueError", "no dtype");
  CHECK_THROWS(save("a", Tensor::empty({3}, {kDLFloat4_e2m1fn, 4, 1})), "ValueError", "whole byte");
  CHECK_THROWS(save("a", fine, Map::of({{"step", 1}})), "TypeError", "metadata value");
  CHECK_THROWS(save("a", Tensor::wrap(&number, {1}, {kDLVulkan, 0})), nullptr, "");
  CHECK_THROWS(tenon::save_weights("absent/new", Map::of({})), "FileNotFoundError", "absent/new");
  CHECK_THROWS(tenon::save_weights("saved", Map::of({})), "OSError", "not a file");
  CHECK(read_file("saved/old") == "precious");
  CHECK(std::distance(std::filesystem::directory_iterator("saved"), {}) == 1);
}

// Stands in for the C library's, to fail as a network file system does when its server is full.
static bool next_close_fails;
extern "C" __attribute__((visibility("default"))) int close(int descriptor) {
  int status = static_cast<int>(syscall(SYS_close, descriptor));
  if (!std::exchange(next_close_fails, false)) return status;
  errno = ENOSPC;
  return -1;
}

static void a_write_that_fails_at_close_leaves_the_old_file() {
  CHECK(!mkdir("remote", 0700));
  write_file("remote/old", "precious");
  float number = 0;
  Map tensors = Map::of({{"a", Tensor::wrap(&number, {1})}});
  next_close_fails = true;
  CHECK_THROWS(tenon::save_weights("remote/old", tensors), "OSError", "No space left");
  CHECK(read_file("remote/old") == "precious");
  CHECK(std::distance(std::filesystem::directory_iterator("remote"), {}) == 1);
}

int main() {
  Scratch scratch;
  every_placement_gives_aligned_tensors();
  bad_files_say_what_is_wrong();
  folders_load_by_their_index();
  a_failed_save_leaves_the_old_file();
  a_write_that_fails_at_close_leaves_the_old_file();
}
