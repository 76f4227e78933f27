# These run in the guest of lab/softroce, so ctest sees each group as one test.
add_executable(verbs_tests ../transport/world.cpp ../transport/link_test.cpp verbs_test.cpp)
target_include_directories(verbs_tests PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(verbs_tests PRIVATE hetccl_transport GTest::gmock GTest::gtest_main)
target_compile_options(verbs_tests PRIVATE -O1)

function(softroce_test name)
  add_test(NAME Verbs.${name} COMMAND ${PROJECT_SOURCE_DIR}/lab/softroce ${ARGN})
  set_tests_properties(Verbs.${name} PROPERTIES LABELS "verbs;qemu" TIMEOUT 900 ENVIRONMENT LIMIT=800
                                                SKIP_RETURN_CODE 77 PROCESSORS 2)
endfunction()
softroce_test(LinksWorkOnSoftRoce $<TARGET_FILE:verbs_tests>)
softroce_test(JobsWorkOnSoftRoce ${CMAKE_CURRENT_SOURCE_DIR}/collectives_test.sh $<TARGET_FILE:hetccl_command>)
