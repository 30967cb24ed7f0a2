// Prints a prompt's greedy continuation. `run` builds this, and starts one for each rank:
//   LLM_PROMPT=TEXT host LIBRARIES MODEL RANKS TOKENS text|ids
#include <fstream>
#include <iostream>
#include <iterator>

#include "model.hpp"

using tenon::Module;

static tenon::Map read_json(const std::string &path) {
  std::ifstream file(path);
  if (!file) throw tenon::Error("OSError", "cannot open " + path);
  std::string text(std::istreambuf_iterator<char>(file), {});
  return tenon::Function::global("ffi.json.Parse")(text).as<tenon::Map>();
}

struct Options {
  std::string libraries;  // The folder of the kernel libraries.
  std::string model;      // The folder of the checkpoint.
  int64_t rank_count;
  int64_t most_tokens;
  bool prints_ids;
  std::string prompt;
};

static Options read_options(int argc, char **argv) {
  const char *prompt = getenv("LLM_PROMPT");
  if (argc != 6 || !prompt) throw tenon::Error("ValueError", "start this with examples/llm/run");
  Options options;
  options.libraries = argv[1];
  options.model = argv[2];
  options.rank_count = std::stoll(argv[3]);
  options.most_tokens = std::stoll(argv[4]);
  options.prints_ids = std::string(argv[5]) == "ids";
  options.prompt = prompt;
  return options;
}

static void run(const Options &options) {
  Ranks ranks;
  Module mpi;
  if (options.rank_count > 1) {
    mpi = Module::load(options.libraries + "/mpi.so");
    ranks.own = mpi["join"]().as<int64_t>();
    ranks.count = options.rank_count;
    ranks.all_reduce = mpi["all_reduce"];
  }

  Module tokenizers = Module::load(options.libraries + "/tokenizer.so");
  auto tokenizer = tokenizers["open"](options.model + "/tokenizer.json").as<tenon::Array>();
  auto encode = tokenizer[0].as<tenon::Function>();
  auto decode = tokenizer[1].as<tenon::Function>();
  auto prompt = encode(options.prompt).as<tenon::Array>();

  tenon::Map config = read_json(options.model + "/config.json");
  int64_t context = prompt.size() + options.most_tokens;
  int64_t longest = config["max_position_embeddings"].as<int64_t>();
  if (prompt.size() == 0) throw tenon::Error("ValueError", "the prompt is empty");
  if (context > longest) {
    throw tenon::Error("ValueError", "the model takes " + std::to_string(longest) + " tokens");
  }
  Module kernels = Module::load(options.libraries + "/kernels.so");
  Model model(config, tenon::Weights::open(options.model), kernels, ranks, context);

  // Every rank gets the same logits, and so takes the same steps.
  int32_t token = 0;
  for (const tenon::Any &id : prompt) token = model.step(id.as<int32_t>());
  std::vector<tenon::Any> continuation;
  while (token != config["eos_token_id"].as<int32_t>()) {
    continuation.push_back(token);
    if (int64_t(continuation.size()) >= options.most_tokens) break;
    token = model.step(token);
  }

  if (ranks.own == 0 && options.prints_ids) {
    for (const tenon::Any &id : continuation) std::cout << id.as<int32_t>() << '\n';
  } else if (ranks.own == 0) {
    std::cout << decode(tenon::Array::of(continuation)).as<std::string>() << '\n';
  }
  if (mpi) mpi["leave"]();
}

int main(int argc, char **argv) try {
  run(read_options(argc, argv));
} catch (const std::exception &error) {
  std::cerr << "error: " + std::string(error.what()) + '\n';
  return 1;
}
