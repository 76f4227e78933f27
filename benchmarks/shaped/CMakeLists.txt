# clusters.py and incast.py run it.
pkg_check_modules(openmpi QUIET IMPORTED_TARGET ompi-c)
if(HETCCL_SANITIZE OR NOT openmpi_FOUND)
  return()
endif()
add_executable(shaped-calls calls.cpp)
target_link_libraries(shaped-calls PRIVATE hetccl_bench PkgConfig::openmpi)
target_compile_definitions(shaped-calls PRIVATE OMPI_SKIP_MPICXX)
