find_package(OpenCL REQUIRED)

file(READ reduce.cl kernel)
file(CONFIGURE OUTPUT reduce.cl.inc CONTENT "R\"opencl(@kernel@)opencl\"\n" @ONLY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS reduce.cl)

add_library(hetccl-opencl MODULE allocations.cpp device.cpp gates.cpp lane.cpp plugin.cpp reducer.cpp)
target_include_directories(hetccl-opencl PRIVATE ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_BINARY_DIR})
target_compile_definitions(hetccl-opencl PRIVATE CL_TARGET_OPENCL_VERSION=300)
target_link_libraries(hetccl-opencl PRIVATE hetccl_headers OpenCL::OpenCL Threads::Threads)
target_link_options(hetccl-opencl PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(hetccl-opencl PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib/hetccl)
