find_package(OpenCL REQUIRED)
hetccl_test(device hetccl_device OpenCL::OpenCL)
target_compile_definitions(device_tests PRIVATE CL_TARGET_OPENCL_VERSION=300)
add_dependencies(device_tests hetccl-opencl)
