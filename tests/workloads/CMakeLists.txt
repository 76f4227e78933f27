hetccl_test(workloads hetccl_test_support hetccl-mock hetccl_device nlohmann_json::nlohmann_json)
target_include_directories(workloads_tests PRIVATE ${PROJECT_SOURCE_DIR}/plugins)
target_compile_options(workloads_tests PRIVATE -fno-strict-aliasing)

if(TARGET simulated_plugin)
  add_test(NAME SimulatedCudaWorkloads COMMAND workloads_tests --gtest_filter=CudaWorkloads.*)
  set_tests_properties(SimulatedCudaWorkloads PROPERTIES TIMEOUT 300 LABELS simulated FAIL_REGULAR_EXPRESSION SKIPPED
                       ENVIRONMENT HETCCL_PLUGIN_PATH=$<TARGET_FILE_DIR:simulated_plugin>)
endif()
