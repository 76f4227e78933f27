# An installed tree holds no absolute path of its own, so it can be moved.
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/hetccl)
set(pkgconfig_folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)

install(TARGETS hetccl EXPORT hetccl)
install(DIRECTORY include/hetccl TYPE INCLUDE)
install(TARGETS hetccl-opencl LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/hetccl)

file(RELATIVE_PATH bin_to_lib ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(hetccl_command PROPERTIES INSTALL_RPATH $ORIGIN/${bin_to_lib})
install(TARGETS hetccl_command)

# For plugins, which need the headers and must not link the library.
add_library(hetccl_installed_headers INTERFACE)
target_include_directories(hetccl_installed_headers INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
set_target_properties(hetccl_installed_headers PROPERTIES EXPORT_NAME headers)
install(TARGETS hetccl_installed_headers EXPORT hetccl)

install(EXPORT hetccl NAMESPACE hetccl:: FILE hetcclConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(hetcclConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/hetcclConfigVersion.cmake DESTINATION ${package_folder})

file(RELATIVE_PATH pkgconfig_to_include ${pkgconfig_folder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/hetccl.pc.in hetccl.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/hetccl.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
