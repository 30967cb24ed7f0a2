// Constrained decoding with the library in xgrammar's wheel: `host libxgrammar_bindings.so`.
// The stand-in for a language model only ever prefers earlier tokens; the grammar does the rest.
#include <iostream>
#include <tenon/tenon.hpp>

using tenon::Object;

// The mask has a bit for each token that may come next. Gives `size` if none may.
static int first_allowed_token(const int32_t *mask, int size) {
  for (int token = 0; token < size; ++token) {
    if ((mask[token / 32] >> (token % 32)) & 1) return token;
  }
  return size;
}

int main(int argc, char **argv) try {
  if (argc != 2) {
    std::cerr << "usage: host LIBRARY\n";
    return 2;
  }
  tenon::Module::load(argv[1]);  // This registers the library's classes.
  const std::string package = "xgrammar.tvm_ffi_binding.";

  const std::vector<tenon::Any> vocabulary = {
      "</s>", "}", ",", "\"", "Sure!", "oak", "pine", "42", ":", "{", "wood", "width"};
  const int size = int(vocabulary.size());
  const int raw_vocabulary = 0;
  const int stop_token = 0;
  auto tokens = tenon::Array::of(vocabulary);
  auto tokenizer = Object::create(package + "TokenizerInfo", tokens, raw_vocabulary, size,
                                  tenon::Array::of({stop_token}), /*add_prefix_space=*/false);

  const char *schema = R"({"type": "object", "required": ["wood", "width"], "properties":
                           {"wood": {"enum": ["pine", "ash"]}, "width": {"type": "integer"}}})";
  auto compiler = Object::create(package + "GrammarCompiler", tokenizer, /*threads=*/1,
                                 /*cache=*/false, /*cache_limit=*/-1, /*dynamic=*/false);
  auto grammar = compiler.call("compile_json_schema", schema, /*any_whitespace=*/true,
                               /*indent=*/nullptr, /*separators=*/nullptr, /*strict=*/true,
                               /*max_whitespace=*/nullptr, /*any_order=*/false);
  auto matcher = Object::create(package + "GrammarMatcher", grammar, /*stop_tokens=*/nullptr,
                                /*end_without_stop_token=*/false, /*max_rollback=*/-1,
                                /*temperature=*/nullptr);

  auto mask = tenon::Tensor::empty({1, (size + 31) / 32}, tenon::dtype_of<int32_t>());
  while (!matcher.call("is_terminated").as<bool>()) {
    matcher.call("fill_next_token_bitmask", mask, /*row=*/0, /*debug=*/false);
    int token = first_allowed_token(mask.data<int32_t>(), size);
    if (!matcher.call("accept_token", token, /*debug=*/false).as<bool>()) return 1;
    std::cout << (token == stop_token ? "\n" : vocabulary[token].as<std::string>());
  }
} catch (const tenon::Error &error) {
  std::cerr << error.format() << "\n";
  return 1;
}
