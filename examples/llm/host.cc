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

static void run(const std::string &libraries, const std::string &folder, int64_t rank_count,
                int64_t most_tokens, bool prints_ids, const std::string &text) {
  Ranks ranks;
  Module mpi;
  if (rank_count > 1) {
    mpi = Module::load(libraries + "/mpi.so");
    ranks = {mpi["join"]().as<int64_t>(), rank_count, mpi["all_reduce"]};
  }

  Module tokenizers = Module::load(libraries + "/tokenizer.so");
  auto tokenizer = tokenizers["open"](folder + "/tokenizer.json").as<tenon::Array>();
  auto encode = tokenizer[0].as<tenon::Function>();
  auto decode = tokenizer[1].as<tenon::Function>();
  auto prompt = encode(text).as<tenon::Array>();

  tenon::Map config = read_json(folder + "/config.json");
  int64_t context = prompt.size() + most_tokens;
  int64_t longest = config["max_position_embeddings"].as<int64_t>();
  if (prompt.size() == 0) throw tenon::Error("ValueError", "the prompt is empty");
  if (context > longest) {
    throw tenon::Error("ValueError", "the model takes " + std::to_string(longest) + " tokens");
  }
  Module kernels = Module::load(libraries + "/kernels.so");
  Model model(config, tenon::Weights::open(folder), kernels, ranks, context);

  // Every rank gets the same logits, and so takes the same steps.
  int32_t token = 0;
  for (int64_t at = 0; at < prompt.size(); ++at) token = model.step(prompt[at].as<int32_t>());
  std::vector<tenon::Any> continuation;
  while (token != config["eos_token_id"].as<int32_t>()) {
    continuation.push_back(token);
    if (int64_t(continuation.size()) >= most_tokens) break;
    token = model.step(token);
  }

  if (ranks.own == 0 && prints_ids) {
    for (const tenon::Any &id : continuation) std::cout << id.as<int32_t>() << '\n';
  } else if (ranks.own == 0) {
    std::cout << decode(tenon::Array::of(continuation)).as<std::string>() << '\n';
  }
  if (mpi) mpi["leave"]();
}

int main(int count, char **words) try {
  const char *prompt = getenv("LLM_PROMPT");
  if (count != 6 || !prompt) throw tenon::Error("ValueError", "start this with examples/llm/run");
  run(words[1], words[2], std::stoll(words[3]), std::stoll(words[4]), !strcmp(words[5], "ids"),
      prompt);
} catch (const std::exception &error) {
  std::cerr << "error: " + std::string(error.what()) + '\n';
  return 1;
}
