// Files and folders as they are found, whole or not.
#include <sys/stat.h>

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
    CHECK(contents(weights["a"]) == "abc" && contents(weights["b"]) == "defgh");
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
      CHECK(weights.size() == 2 && contents(weights["a"]) == "aa");
      CHECK(contents(weights["b"]) == "bbb");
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

static void a_whole_file_beside_shards_is_never_guessed_at() {
  auto holding = [](const char *text) { return file_of("{" + entry("a", 0, 5) + "}", text); };
  auto loaded = [] { return contents(load_weights("both")["a"]); };
  for (auto [stem, variant] : {std::pair("model", ""), {"unet", ""}, {"unet", ".fp16"}}) {
    const std::string whole = std::string(stem) + variant + ".safetensors";
    const std::string shard = std::string(stem) + "-00001-of-00002" + variant + ".safetensors";
    const std::string index = std::string(stem) + ".safetensors.index" + variant + ".json";
    auto point_at = [&](const std::string &file) {
      write_file("both/" + index, R"({"weight_map":{"a":")" + file + "\"}}");
    };
    CHECK(!mkdir("both", 0700));
    write_file("both/" + shard, holding("shard"));
    CHECK_THROWS(loaded(), "ValueError", "but no index");
    point_at(shard);
    CHECK(loaded() == "shard");
    write_file("both/" + whole, holding("who"));
    CHECK(loaded() == "shard");
    write_file("both/" + whole, holding("whole"));
    CHECK_THROWS(loaded(), "ValueError", ("both " + whole + " and " + index).c_str());
    CHECK(!unlink(("both/" + shard).c_str()));
    CHECK(loaded() == "whole");
    point_at(whole);
    CHECK(loaded() == "whole");
    std::filesystem::remove_all("both");
  }
}

static void a_files_text_cannot_drive_a_terminal() {
  write_file("index.json", R"({"weight_map":{"a":"\u001b[2J"}})");
  CHECK_THROWS(load_weights("index.json"), "FileNotFoundError", "\\u{1b}[2J");
  write_file("bad", file_of("{" + entry("\\u009b\\n", 1, 2) + "}", "ab"));
  CHECK_THROWS(load_weights("bad"), "ValueError", "\\u{9b}\\n");
}

int main() {
  Scratch scratch;
  every_placement_gives_aligned_tensors();
  bad_files_say_what_is_wrong();
  folders_load_by_their_index();
  a_whole_file_beside_shards_is_never_guessed_at();
  a_files_text_cannot_drive_a_terminal();
}
