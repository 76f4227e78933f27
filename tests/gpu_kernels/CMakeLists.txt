hetccl_test(gpu_kernels hetccl_device)
target_include_directories(gpu_kernels_tests PRIVATE ${PROJECT_SOURCE_DIR}/plugins)
target_compile_options(gpu_kernels_tests PRIVATE -fno-strict-aliasing)
