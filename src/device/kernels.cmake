# The reducers are compiled once for each instruction set, so no two of their files may share a translation unit.
set(reducers ${CMAKE_CURRENT_LIST_DIR}/reduce)
set_source_files_properties(${reducers}/avx512.cpp ${reducers}/avx2.cpp ${reducers}/baseline.cpp PROPERTIES
                            SKIP_UNITY_BUILD_INCLUSION ON
                            COMPILE_OPTIONS "-fwrapv;-funswitch-loops;-Wno-ignored-optimization-argument")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_property(SOURCE ${reducers}/avx512.cpp APPEND PROPERTY COMPILE_OPTIONS -mavx512f -mavx512bw -mavx512dq -mavx512vl)
  set_property(SOURCE ${reducers}/avx2.cpp APPEND PROPERTY COMPILE_OPTIONS -mavx2 -mf16c)
endif()

target_compile_definitions(hetccl_device PRIVATE HETCCL_INSTALL_LIBDIR="${CMAKE_INSTALL_LIBDIR}")
