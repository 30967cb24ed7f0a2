tenon_add_folder(.)

# The same round trips through each simulated GPU.
target_link_libraries(weights.round_trip PRIVATE sim_control)
add_dependencies(kernels.weights sim_cuda13 sim_hip7)
tenon_add_run(
  weights/cuda13/round_trip weights.round_trip
  ENVIRONMENT TENON_DEVICE=cuda:1 "TENON_CUDA_LIBRARY=$<TARGET_FILE:sim_cuda13>")
tenon_add_run(
  weights/hip7/round_trip weights.round_trip NO_VALGRIND
  ENVIRONMENT TENON_DEVICE=rocm "TENON_HIP_LIBRARY=$<TARGET_FILE:sim_hip7>")

add_dependencies(kernels.weights sim_cuda13)
tenon_add_run(
  weights/cuda13/slices weights.slices NO_VALGRIND
  ENVIRONMENT TENON_DEVICE=cuda:1 "TENON_CUDA_LIBRARY=$<TARGET_FILE:sim_cuda13>")
