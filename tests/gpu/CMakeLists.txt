if(NOT TARGET hetccl-cuda)
  return()
endif()
find_package(CUDAToolkit REQUIRED QUIET)

function(hetccl_card_test target)
  target_compile_definitions(${target} PRIVATE HETCCL_COMMAND="$<TARGET_FILE:hetccl_command>"
                                               HETCCL_STAND_IN="$<TARGET_FILE:hetccl-nccl>")
  add_dependencies(${target} hetccl_command hetccl-nccl)
endfunction()

hetccl_test(gpu hetccl_test_support nlohmann_json::nlohmann_json CUDA::cudart_static)
hetccl_gpu_kernels(gpu_tests cuda cold_kernel.cu)
target_sources(gpu_tests PRIVATE ${PROJECT_SOURCE_DIR}/plugins/gpu/group_probe.cpp)
target_include_directories(gpu_tests PRIVATE ${PROJECT_SOURCE_DIR}/plugins)
hetccl_card_test(gpu_tests)
add_dependencies(gpu_tests hetccl-cuda)

# The same tests, and the plugin's own host code and kernels, on a runtime made of host threads.
if(CUDAToolkit_VERSION_MAJOR LESS 13)
  return()
endif()
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/simulated)
set(CMAKE_CXX_VISIBILITY_PRESET default)

add_library(simulated_cuda SHARED simulator/memory.cpp simulator/streams.cpp)
target_include_directories(simulated_cuda SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
target_include_directories(simulated_cuda PUBLIC ${PROJECT_SOURCE_DIR}/tests PRIVATE ${PROJECT_SOURCE_DIR}/src
                                                 ${PROJECT_SOURCE_DIR}/plugins)
target_compile_options(simulated_cuda PRIVATE -fno-strict-aliasing)
target_link_libraries(simulated_cuda PUBLIC hetccl_headers Threads::Threads)
set_target_properties(simulated_cuda PROPERTIES OUTPUT_NAME cuda SOVERSION 1)

add_library(simulated_plugin MODULE $<TARGET_OBJECTS:hetccl_cuda_host>)
target_link_libraries(simulated_plugin PRIVATE simulated_cuda ${CMAKE_DL_LIBS})
set_target_properties(simulated_plugin PROPERTIES OUTPUT_NAME hetccl-cuda)

add_library(simulated_nccl MODULE simulator/nccl.cpp)
target_link_libraries(simulated_nccl PRIVATE simulated_cuda)

add_executable(simulated_gpu_tests layout_test.cpp nccl_group_test.cpp stall_test.cpp)
target_compile_options(simulated_gpu_tests PRIVATE -O1)
target_compile_definitions(simulated_gpu_tests PRIVATE HETCCL_SIMULATOR_FOLDER="${CMAKE_LIBRARY_OUTPUT_DIRECTORY}")
target_link_libraries(simulated_gpu_tests PRIVATE hetccl_test_support nlohmann_json::nlohmann_json simulated_cuda
                                                  GTest::gmock GTest::gtest_main)
# An RPATH, unlike a RUNPATH, comes before LD_LIBRARY_PATH, which may lead to the real driver.
foreach(target simulated_plugin simulated_nccl simulated_gpu_tests)
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endforeach()
hetccl_card_test(simulated_gpu_tests)
add_dependencies(simulated_gpu_tests simulated_plugin simulated_nccl)
gtest_discover_tests(simulated_gpu_tests TEST_PREFIX Simulated DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                     PROPERTIES TIMEOUT 300 LABELS simulated)
