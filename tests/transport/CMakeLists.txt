hetccl_test(transport hetccl_transport)

function(netlab_test name case)
  add_test(NAME Netlab.${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/netlab_test.sh ${PROJECT_SOURCE_DIR}/lab/netlab
                                       $<TARGET_FILE:hetccl_command> ${case})
  set_tests_properties(Netlab.${name} PROPERTIES LABELS netlab TIMEOUT 300 SKIP_RETURN_CODE 77 RUN_SERIAL ON)
endfunction()
netlab_test(PacingKeepsASwitchFromOverflowing incast)
netlab_test(EqualRailsCarryEqualParts rails)
