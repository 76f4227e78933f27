hetccl_test(faults hetccl_test_support hetccl-mock nlohmann_json::nlohmann_json)
target_compile_definitions(faults_tests PRIVATE HETCCL_COMMAND="$<TARGET_FILE:hetccl_command>"
                                                SHRINK_EXAMPLE="$<TARGET_FILE:shrink>")
add_dependencies(faults_tests hetccl_command shrink)
# Each of these files takes longer to parse its headers than itself.
set_target_properties(faults_tests PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
