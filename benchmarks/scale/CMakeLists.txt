find_package(CLI11 REQUIRED)
add_executable(setup-costs setup_costs.cpp)
target_link_libraries(setup-costs PRIVATE hetccl fmt::fmt CLI11::CLI11)

if(NOT HETCCL_SANITIZE)
  add_test(NAME SetupCosts.GrowNoFasterThanTheAlgorithmsNeed COMMAND setup-costs --check 16 64)
  set_tests_properties(SetupCosts.GrowNoFasterThanTheAlgorithmsNeed PROPERTIES LABELS scale TIMEOUT 300)
endif()
