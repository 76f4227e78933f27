hetccl_test(formats hetccl_runtime hetccl_bench nlohmann_json::nlohmann_json)
target_compile_definitions(formats_tests PRIVATE HETCCL_SAMPLES="${CMAKE_CURRENT_SOURCE_DIR}")
