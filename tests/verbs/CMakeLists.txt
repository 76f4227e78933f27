# These run in the guest of lab/softroce, so ctest sees each group as one test.
add_executable(verbs_tests ../transport/world.cpp ../transport/link_test.cpp verbs_test.cpp)
target_include_directories(verbs_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(verbs_tests PRIVATE hetccl_transport GTest::gmock GTest::gtest_main)
target_compile_options(verbs_tests PRIVATE -O1)

add_test(NAME Verbs.LinksWorkOnSoftRoce COMMAND ${PROJECT_SOURCE_DIR}/lab/softroce $<TARGET_FILE:verbs_tests>)
set_tests_properties(Verbs.LinksWorkOnSoftRoce PROPERTIES LABELS "verbs;qemu" TIMEOUT 600 SKIP_RETURN_CODE 77
                     ENVIRONMENT LIMIT=500 PROCESSORS 2)
