add_test(NAME Install.AMovedInstallationBuildsAndRunsTheExamples
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install_test.sh ${PROJECT_SOURCE_DIR} ${PROJECT_BINARY_DIR}
                 ${CMAKE_INSTALL_LIBDIR})
set_tests_properties(Install.AMovedInstallationBuildsAndRunsTheExamples PROPERTIES LABELS install TIMEOUT 300)
