# One program for each MPI, since they share no ABI. compare.py runs them.
set(HETCCL_MPI_PREFIXES "" CACHE STRING "Folders in which further MPIs are installed")
add_custom_target(mpi_benchmarks)

function(beside_mpi name library)
  add_executable(beside-${name} beside_mpi.cpp)
  target_link_libraries(beside-${name} PRIVATE hetccl_bench ${library})
  target_compile_definitions(beside-${name} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  set_target_properties(beside-${name} PROPERTIES UNITY_BUILD OFF)
  add_dependencies(mpi_benchmarks beside-${name})
endfunction()

if(HETCCL_SANITIZE)
  return()
endif()

set(names openmpi mpich)
set(modules ompi-c mpich)
foreach(name module IN ZIP_LISTS names modules)
  pkg_check_modules(${name} QUIET IMPORTED_TARGET ${module})
  if(${name}_FOUND)
    beside_mpi(${name} PkgConfig::${name})
  endif()
endforeach()

foreach(prefix ${HETCCL_MPI_PREFIXES})
  cmake_path(GET prefix FILENAME name)
  beside_mpi(prefix-${name} ${prefix}/lib/libmpi.so)
  target_include_directories(beside-prefix-${name} SYSTEM PRIVATE ${prefix}/include)
endforeach()

if(openmpi_FOUND OR mpich_FOUND)
  add_test(NAME BesideMpi.BothLibrariesAreRightInEveryCollective
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/compare.py --build ${PROJECT_BINARY_DIR} --seconds 0 -b 3000 -e 3000
                   allreduce reduce reducescatter reducescatterv broadcast allgather allgatherv gather scatter alltoall
                   alltoallv barrier sendrecv send)
  set_tests_properties(BesideMpi.BothLibrariesAreRightInEveryCollective PROPERTIES LABELS mpi RUN_SERIAL ON TIMEOUT 300)
endif()
