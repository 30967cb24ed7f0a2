// Loads the kernel library named on the command line, and calls it from C++.
#include <iostream>
#include <tenon/tenon.hpp>

int main(int argc, char **argv) try {
  tenon::Module kernels = tenon::Module::load(argc > 1 ? argv[1] : "./kernel.so");
  std::cout << kernels["greet"]("Tenon").as<std::string>() << '\n';

  float data[] = {1, 2, 3};
  float squares[3];
  auto x = tenon::Tensor::wrap(data, {3});
  auto y = tenon::Tensor::wrap(squares, {3});
  auto square = tenon::Function::of([](double value) { return value * value; });
  kernels["map"](x, square, y);
  std::cout << squares[0] << ' ' << squares[1] << ' ' << squares[2] << '\n';

  // A mistake, on purpose.
  try {
    kernels["map"](7, square, y);
  } catch (const tenon::Error &error) {
    std::cout << error.kind() << ": " << error.message() << '\n';
  }
} catch (const tenon::Error &error) {
  std::cerr << error.format() << '\n';
  return 1;
}
