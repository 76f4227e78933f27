find_package(OpenCL REQUIRED)

add_executable(host_reductions host_reductions.cpp)
target_link_libraries(host_reductions PRIVATE hetccl_device)

add_executable(opencl_ceiling opencl_ceiling.cpp)
target_compile_definitions(opencl_ceiling PRIVATE CL_TARGET_OPENCL_VERSION=300)
target_link_libraries(opencl_ceiling PRIVATE hetccl_device OpenCL::OpenCL)
add_dependencies(opencl_ceiling hetccl-opencl)
