// Classifies an image with the model that export_resnet.py compiled, with no Python in the process:
//   host libtvm_runtime.so resnet.so WEIGHTS IMAGE LOGITS
// WEIGHTS is timm/resnet18.a1_in1k's folder or file. IMAGE is a safetensors file whose `image` is
// float32[1, 3, 224, 224], and LOGITS is one to write.
#include <algorithm>
#include <iostream>
#include <tenon/tenon.hpp>

int main(int argc, char **argv) try {
  if (argc != 6) {
    std::cerr << "usage: host RUNTIME MODEL WEIGHTS IMAGE LOGITS\n";
    return 2;
  }

  // TVM's runtime holds the virtual machine that runs a Relax executable.
  tenon::Module::load(argv[1]);
  tenon::Module executable = tenon::Module::load(argv[2]);
  auto vm = executable["vm_load_executable"]().as<tenon::Module>();
  const int pooled_allocator = 2;
  vm["vm_initialization"](int(kDLCPU), 0, pooled_allocator);

  // The model takes the image, and then its weights in the order that it names.
  tenon::Map weights = tenon::load_weights(argv[3]);
  tenon::Map inputs = tenon::load_weights(argv[4]);
  std::vector<tenon::Any> args = {inputs["image"]};
  auto names = vm["weight_names"]().as<tenon::Array>();
  for (const tenon::Any &name : names) args.push_back(weights[name]);

  auto logits = vm["classify"].apply(args).as<tenon::Tensor>();
  tenon::save_weights(argv[5], tenon::Map::of({{"logits", logits}}));
  const float *scores = logits.data<float>();
  const float *best = std::max_element(scores, scores + logits.size());
  std::cout << "class " << best - scores << "\n";
} catch (const tenon::Error &error) {
  std::cerr << error.format() << "\n";
  return 1;
}
