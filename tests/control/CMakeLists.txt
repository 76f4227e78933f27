add_executable(control_rank rank/main.cpp)
target_link_libraries(control_rank PRIVATE hetccl_control)

hetccl_test(control hetccl_control)
target_compile_definitions(control_tests PRIVATE HETCCL_RANK_PROGRAM="$<TARGET_FILE:control_rank>")
add_dependencies(control_tests control_rank)
