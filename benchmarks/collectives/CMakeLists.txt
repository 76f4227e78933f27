# The ranks that bench.py starts: one program for each MPI, since they share no ABI, and a library for PyTorch's ranks.
set(HETCCL_MPI_PREFIXES "" CACHE STRING "Folders in which further MPIs are installed")
if(HETCCL_SANITIZE)
  return()
endif()

add_library(hetccl_contest STATIC arena.cpp ceiling.cpp cell.cpp hand_off.cpp socket_ring.cpp turns.cpp)
target_link_libraries(hetccl_contest PUBLIC hetccl_bench hetccl_device)

add_library(beside-gloo MODULE beside_gloo.cpp)
target_link_libraries(beside-gloo PRIVATE hetccl_contest)

add_custom_target(collective_benchmarks)
add_dependencies(collective_benchmarks beside-gloo hetccl_command)
foreach(plugin hetccl-opencl hetccl-cuda hetccl-hip)
  if(TARGET ${plugin})
    add_dependencies(collective_benchmarks ${plugin})
  endif()
endforeach()

function(beside_mpi name library)
  add_executable(beside-${name} beside_mpi.cpp)
  target_link_libraries(beside-${name} PRIVATE hetccl_contest ${library})
  target_compile_definitions(beside-${name} PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  set_target_properties(beside-${name} PROPERTIES UNITY_BUILD OFF)
  add_dependencies(collective_benchmarks beside-${name})
endfunction()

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

# Short runs, which check every result, but no speed.
function(bench_test name)
  add_test(NAME BesideMpi.${name}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/bench.py --build ${PROJECT_BINARY_DIR} --seconds 0 -b 3000 -e 3000 ${ARGN})
  set_tests_properties(BesideMpi.${name} PROPERTIES LABELS mpi RUN_SERIAL ON TIMEOUT 300)
endfunction()

if(openmpi_FOUND)
  bench_test(BothLibrariesAreRightInEveryCollective -d bfloat16)
  bench_test(ThreeRanksAreRightOverTcp --mpi openmpi --ranks 3 --transport tcp)
  bench_test(OpenClRanksAreRight --mpi openmpi --device opencl allreduce broadcast gather)
endif()
