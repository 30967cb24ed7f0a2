// What is loaded belongs to its caller, and costs what was asked for.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "scratch.h"

using tenon::Any;
using tenon::load_weights;
using tenon::Map;
using tenon::save_weights;
using tenon::Tensor;
using tenon::Weights;

static Tensor filled(const std::vector<int64_t> &shape, char letter) {
  Tensor tensor = Tensor::empty(shape, tenon::dtype_of<uint8_t>());
  memset(tensor->data, letter, tensor.size());
  return tensor;
}

static void a_loaded_tensor_outlives_its_file() {
  for (int64_t size : {4096, 5 << 20}) {
    save_weights("model", Map::of({{"w", filled({size}, 'a')}}));
    Map loaded = load_weights("model");
    write_file("model", "shorter");
    CHECK(contents(loaded["w"]) == std::string(size, 'a'));
  }
}

static void an_open_checkpoint_gives_its_own_version_or_an_error() {
  save_weights("model", Map::of({{"w", filled({4}, 'a')}}));
  Weights replaced = Weights::open("model");
  save_weights("model", Map::of({{"w", filled({4}, 'b')}}));
  CHECK(contents(replaced.read("w")) == "aaaa");

  // As for any file that was not written this very moment.
  timespec long_ago[] = {{1, 0}, {1, 0}};
  CHECK(!utimensat(AT_FDCWD, "model", long_ago, 0));
  Weights rewritten = Weights::open("model");
  write_file("model", read_file("model"));
  CHECK_THROWS(rewritten.read("w"), "ValueError", "model: it has changed since it was opened");
  write_file("model", "");
  CHECK_THROWS(rewritten.read_all(), "ValueError", "it has changed");
}

static void more_shards_than_open_files() {
  const int count = 100;
  CHECK(!mkdir("many", 0700));
  std::string places;
  for (int at = 0; at < count; ++at) {
    std::string name = std::to_string(100 + at);
    auto header = "{\"" + name + R"(":{"dtype":"U8","shape":[3],"data_offsets":[0,3]}})";
    write_file("many/" + name, file_of(header, name));
    places += (at ? ",\"" : "\"") + name + "\":\"" + name + '"';
  }
  write_file("many/model.safetensors.index.json", "{\"weight_map\":{" + places + "}}");
  rlimit usual;
  CHECK(!getrlimit(RLIMIT_NOFILE, &usual));
  rlimit few = {count / 2, usual.rlim_max};
  CHECK(!setrlimit(RLIMIT_NOFILE, &few));
  Weights weights = Weights::open("many");
  CHECK(!chdir("many"));
  CHECK(weights.read_all().size() == count && contents(weights.read("199")) == "199");
  CHECK(!rename("198", "199"));
  CHECK_THROWS(weights.read("199"), "ValueError", "it has changed");
  CHECK_THROWS(weights.read("198"), "FileNotFoundError", "198");
  // Opening this pipe would wait for ever, since it has no writer.
  CHECK(!mkfifo("198", 0600));
  CHECK_THROWS(weights.read("198"), "ValueError", "198: it has changed");
  CHECK(!unlink("197") && !mkdir("197", 0700));
  CHECK_THROWS(weights.read("197"), "ValueError", "197: it has changed");
  CHECK(!chdir("..") && !setrlimit(RLIMIT_NOFILE, &usual));
}

static void more_loads_than_a_process_may_have_mappings() {
  save_weights("small", Map::of({{"w", filled({64}, 'a')}}));
  std::vector<Map> loads;
  while (int64_t(loads.size()) < scaled(70000, 10)) loads.push_back(load_weights("small"));
  CHECK(contents(loads.back()["w"]) == std::string(64, 'a'));
}

static int64_t bytes_read_so_far() {
  std::string counts = read_file("/proc/self/io");
  return counts.empty() ? 0 : std::stoll(counts.substr(counts.find(' ')));
}

static void only_the_slice_is_read() {
  save_weights("large", Map::of({{"w", filled({128, 32768}, 'a')}}));
  const int64_t eighth = 128 * 4096;
  for (tenon::Slice slice : {tenon::Slice(0, 16, 32), tenon::Slice(1, 4096, 8192)}) {
    int64_t before = bytes_read_so_far();
    CHECK(Weights::open("large").read("w", {slice}).size() == eighth);
    CHECK(bytes_read_so_far() - before < eighth + 4096);
  }
}

static bool is_resident(const char *address) {
  unsigned char status = 0;
  uintptr_t page = reinterpret_cast<uintptr_t>(address) & -sysconf(_SC_PAGESIZE);
  return !mincore(reinterpret_cast<void *>(page), 1, &status) && status & 1;
}

static void a_dropped_tensor_frees_its_memory_and_no_neighbours() {
  const int64_t size = (2 << 20) + 100;
  save_weights("three", Map::of({{"a", filled({size}, 'a')},
                                 {"b", filled({size}, 'b')},
                                 {"c", filled({size}, 'c')}}));
  Map all = load_weights("three");
  Any first = all["a"], last = all["c"];
  const char *middle = static_cast<char *>(all["b"].as<Tensor>()->data) + size / 2;
  CHECK(is_resident(middle));
  all = Map();
  CHECK(!is_resident(middle));
  CHECK(contents(first) == std::string(size, 'a') && contents(last) == std::string(size, 'c'));
}

int main() {
  Scratch scratch;
  a_loaded_tensor_outlives_its_file();
  an_open_checkpoint_gives_its_own_version_or_an_error();
  more_shards_than_open_files();
  more_loads_than_a_process_may_have_mappings();
  // An emulator reads files of its own, and may not pass advice on.
  if (scaled(true, false)) only_the_slice_is_read();
  if (scaled(true, false)) a_dropped_tensor_frees_its_memory_and_no_neighbours();
}
