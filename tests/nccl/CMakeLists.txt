find_package(CUDAToolkit QUIET)
find_path(HETCCL_NCCL_INCLUDE nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
if(NOT CUDAToolkit_FOUND OR NOT HETCCL_NCCL_INCLUDE)
  message(STATUS "No nccl.h: the stand-in for NCCL is built without its tests")
  return()
endif()

add_library(pretended_gfx942 MODULE pretended_gfx942.c)
set_target_properties(pretended_gfx942 PROPERTIES OUTPUT_NAME amdhip64-gfx942
                                                  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

hetccl_test(nccl hetccl-nccl ${CMAKE_DL_LIBS})
target_include_directories(nccl_tests SYSTEM PRIVATE ${HETCCL_NCCL_INCLUDE} ${CUDAToolkit_INCLUDE_DIRS})
target_compile_definitions(nccl_tests PRIVATE NCCL_HEADER="${HETCCL_NCCL_INCLUDE}/nccl.h"
                           RCCL_STAND_IN="$<TARGET_FILE:hetccl-rccl>" GFX942="$<TARGET_FILE:pretended_gfx942>")
# An RPATH, unlike a RUNPATH, comes before LD_LIBRARY_PATH, which may lead to the real NCCL.
target_link_options(nccl_tests PRIVATE LINKER:--disable-new-dtags)
add_dependencies(nccl_tests hetccl-rccl pretended_gfx942)
# Under ASan, g++ 12 warns wrongly about <regex>.
target_compile_options(nccl_tests PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
