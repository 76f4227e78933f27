add_executable(stand_in_cost stand_in_cost.cpp)
target_link_libraries(stand_in_cost PRIVATE hetccl hetccl-nccl fmt::fmt)
target_link_options(stand_in_cost PRIVATE LINKER:--disable-new-dtags)

if(TARGET hetccl-cuda)
  # It finds NCCL with the plugin's own code, so both sides use one copy.
  find_package(CUDAToolkit REQUIRED QUIET)
  add_executable(beside_nccl beside_nccl.cpp ../../plugins/gpu/native_library.cpp ../../plugins/gpu/vendor_cuda.cpp)
  target_include_directories(beside_nccl PRIVATE ${PROJECT_SOURCE_DIR}/plugins)
  target_link_libraries(beside_nccl PRIVATE hetccl CUDA::cudart_static fmt::fmt)
endif()
