hetccl_test(base hetccl_base)
target_compile_definitions(base_tests PRIVATE HETCCL_DOCS="${PROJECT_SOURCE_DIR}/docs")
