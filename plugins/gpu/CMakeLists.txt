option(HETCCL_CUDA "Build the CUDA plugin if nvcc is found" ON)
option(HETCCL_HIP "Build the HIP plugin if hipcc is found" ON)
set(HETCCL_CUDA_ARCHITECTURES 90 CACHE STRING "NVIDIA GPUs that get machine code; others from sm_75 on use PTX")
set(HETCCL_HIP_ARCHITECTURES "" CACHE STRING "AMD GPUs to compile for; default: gfx90a, and gfx942 from ROCm 6 on")

# hetccl_gpu_kernels(TARGET VENDOR SOURCE) adds a file of kernels to a target. The vendor's compiler is called directly:
# CMake's own support for either language needs a CMake as new as the toolkit.
function(hetccl_gpu_kernels target vendor source)
  get_property(compile GLOBAL PROPERTY hetccl_compile_${vendor})
  set(object ${CMAKE_CURRENT_BINARY_DIR}/${target}-kernels.o)
  add_custom_command(
    OUTPUT ${object} DEPENDS ${source} DEPFILE ${object}.d VERBATIM COMMENT "Compiling ${source} for ${vendor}"
    COMMAND ${compile} -std=c++17 -O3 -I${PROJECT_SOURCE_DIR}/include -MD -MF ${object}.d
            -c ${CMAKE_CURRENT_SOURCE_DIR}/${source} -o ${object})
  target_sources(${target} PRIVATE ${object})
endfunction()

# hetccl_gpu_plugin(VENDOR RUNTIME) makes libhetccl-VENDOR.so. Its host code is a target of its own, for the tests.
function(hetccl_gpu_plugin vendor runtime)
  add_library(hetccl_${vendor}_host OBJECT group_probe.cpp ipc.cpp kernel_launcher.cpp lane.cpp list_pool.cpp native.cpp
              native_library.cpp pins.cpp plugin.cpp program_launcher.cpp vendor_${vendor}.cpp)
  target_include_directories(hetccl_${vendor}_host PUBLIC ${PROJECT_SOURCE_DIR}/plugins PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(hetccl_${vendor}_host PUBLIC hetccl_headers Threads::Threads ${CMAKE_DL_LIBS})
  add_library(hetccl-${vendor} MODULE)
  hetccl_gpu_kernels(hetccl-${vendor} ${vendor} kernels.cu)
  target_link_libraries(hetccl-${vendor} PRIVATE hetccl_${vendor}_host ${runtime})
  # The runtime's threads may call back into the plugin at any time, so it is never unloaded.
  target_link_options(hetccl-${vendor} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                               LINKER:-z,nodelete)
  set_target_properties(hetccl-${vendor} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/hetccl
                                                    INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS hetccl-${vendor} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/hetccl)
endfunction()

find_package(CUDAToolkit 12 QUIET)
if(HETCCL_CUDA AND CUDAToolkit_FOUND AND CUDAToolkit_NVCC_EXECUTABLE)
  list(TRANSFORM HETCCL_CUDA_ARCHITECTURES PREPEND sm_ OUTPUT_VARIABLE codes)
  list(JOIN codes , codes)
  set_property(GLOBAL PROPERTY hetccl_compile_cuda ${CMAKE_CUDA_COMPILER_LAUNCHER} ${CUDAToolkit_NVCC_EXECUTABLE}
               -arch=compute_75 -code=${codes},compute_75 -fmad=false -Xcompiler=-fPIC)
  hetccl_gpu_plugin(cuda CUDA::cudart_static)
  target_include_directories(hetccl_cuda_host SYSTEM PUBLIC ${CUDAToolkit_INCLUDE_DIRS})
elseif(HETCCL_CUDA)
  message(STATUS "No CUDA 12 or later: building without the CUDA plugin")
endif()

find_program(HETCCL_HIPCC hipcc HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES bin)
find_path(HETCCL_HIP_INCLUDE hip/hip_version.h HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES include)
find_library(HETCCL_HIP_RUNTIME amdhip64 HINTS ENV ROCM_PATH /opt/rocm PATH_SUFFIXES lib)
if(HETCCL_HIP AND HETCCL_HIPCC AND HETCCL_HIP_INCLUDE AND HETCCL_HIP_RUNTIME)
  set(architectures ${HETCCL_HIP_ARCHITECTURES})
  if(NOT architectures)
    set(architectures gfx90a)
    file(STRINGS ${HETCCL_HIP_INCLUDE}/hip/hip_version.h old REGEX "HIP_VERSION_MAJOR 5$")
    if(NOT old)
      list(APPEND architectures gfx942)
    endif()
  endif()
  list(TRANSFORM architectures PREPEND --offload-arch=)
  set_property(GLOBAL PROPERTY hetccl_compile_hip ${CMAKE_COMMAND} -E env HIP_PLATFORM=amd ${HETCCL_HIPCC}
               ${architectures} -ffp-contract=off -fno-gpu-flush-denormals-to-zero -fPIC)
  hetccl_gpu_plugin(hip ${HETCCL_HIP_RUNTIME})
  target_include_directories(hetccl_hip_host SYSTEM PUBLIC ${HETCCL_HIP_INCLUDE})
  target_compile_definitions(hetccl_hip_host PUBLIC __HIP_PLATFORM_AMD__)
elseif(HETCCL_HIP)
  message(STATUS "No hipcc: building without the HIP plugin")
endif()
