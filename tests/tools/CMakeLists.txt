add_library(faulty MODULE faulty.c)
target_link_libraries(faulty PRIVATE hetccl_headers ${CMAKE_DL_LIBS})

hetccl_test(tools hetccl_test_support hetccl_sweep nlohmann_json::nlohmann_json)
target_compile_definitions(tools_tests PRIVATE HETCCL_COMMAND="$<TARGET_FILE:hetccl_command>"
                                               FAULTY_LIBRARY="$<TARGET_FILE:faulty>"
                                               EXAMPLE_PLUGIN="$<TARGET_FILE:hetccl-example>")
add_dependencies(tools_tests hetccl_command hetccl-example faulty)
