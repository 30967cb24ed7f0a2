// Classifies an image with the model that export_resnet.py compiled, with no Python in the process:
//   host libtvm_runtime.so resnet.so WEIGHTS IMAGE LOGITS
// WEIGHTS is timm/resnet18.a1_in1k's folder or file. IMAGE is a safetensors file whose `image` is
// float32[1, 3, 224, 224], and LOGITS is one to write.
#include <algorithm>
#include <iostream>
#include <tenon/tenon.hpp>

int main(int argc, char **argv) try {
  if (argc != 6) return std::cerr << "usage: host RUNTIME MODEL WEIGHTS IMAGE LOGITS\n", 2;

  // TVM's runtime holds the virtual machine that runs a Relax executable.
  tenon::Module::load(argv[1]);
  auto vm = tenon::Module::load(argv[2])["vm_load_executable"]().as<tenon::Module>();
  const int pooled_allocator = 2;
  vm["vm_initialization"](int(kDLCPU), 0, pooled_allocator);

  tenon::Map weights = tenon::load_weights(argv[3]);
  std::vector<tenon::Any> args = {tenon::load_weights(argv[4])["image"]};
  auto names = vm["weight_names"]().as<tenon::Array>();
  for (int64_t at = 0; at < names.size(); ++at) args.push_back(weights[names[at]]);

  auto logits = vm["classify"].apply(args).as<tenon::Tensor>();
  tenon::save_weights(argv[5], tenon::Map::of({{"logits", logits}}));
  const float *scores = logits.data<float>();
  std::cout << "class " << std::max_element(scores, scores + logits.size()) - scores << "\n";
} catch (const tenon::Error &error) {
  return std::cerr << error.format() << "\n", 1;
}
