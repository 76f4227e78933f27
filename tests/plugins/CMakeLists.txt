# A test that links hetccl-mock gets its header, and HETCCL_MOCK_FOLDER to give as HETCCL_PLUGIN_PATH.
set(folder ${PROJECT_BINARY_DIR}/lib/hetccl-test)
add_library(hetccl-mock SHARED mock/memory.cpp mock/native.cpp mock/plugin.cpp mock/rows.cpp mock/stream.cpp)
target_compile_options(hetccl-mock PRIVATE -fno-strict-aliasing)
target_link_libraries(hetccl-mock PUBLIC hetccl_headers PRIVATE hetccl_device)
target_include_directories(hetccl-mock PUBLIC ${PROJECT_SOURCE_DIR}/tests PRIVATE ${PROJECT_SOURCE_DIR}/plugins)
target_compile_definitions(hetccl-mock PUBLIC HETCCL_MOCK_FOLDER="${folder}")
target_link_options(hetccl-mock PRIVATE LINKER:--exclude-libs,ALL)

add_library(hetccl-example MODULE ${PROJECT_SOURCE_DIR}/examples/plugin/plugin.c)
target_link_libraries(hetccl-example PRIVATE hetccl_headers)
set_target_properties(hetccl-mock hetccl-example PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${folder})

hetccl_test(plugins hetccl_device hetccl-mock)
add_dependencies(plugins_tests hetccl-example)
