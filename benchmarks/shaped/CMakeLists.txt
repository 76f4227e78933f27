# clusters.py and incast.py run it.
pkg_check_modules(openmpi QUIET IMPORTED_TARGET ompi-c)
if(HETCCL_SANITIZE OR NOT openmpi_FOUND)
  return()
endif()
add_executable(shaped-calls calls.cpp)
target_link_libraries(shaped-calls PRIVATE hetccl_bench PkgConfig::openmpi)
target_compile_definitions(shaped-calls PRIVATE OMPI_SKIP_MPICXX)

# Short runs, which check the labs and every result, but no speed.
add_test(NAME ShapedLab.Clusters COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/clusters.py --build ${PROJECT_BINARY_DIR}
                                         --layouts unequal-nics --size 100000 --repeats 1 --only hetccl own)
add_test(NAME ShapedLab.Incast COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/incast.py --build ${PROJECT_BINARY_DIR}
                                       --labs 4:100:32k --block 65536 --repeats 1 --only hetccl openmpi-linear)
set_tests_properties(ShapedLab.Clusters ShapedLab.Incast PROPERTIES LABELS netlab SKIP_RETURN_CODE 77 TIMEOUT 300)
