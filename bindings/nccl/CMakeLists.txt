# hetccl_stand_in(NAME VERSION VENDOR) makes libNAME.so.VERSION, in a folder where nothing finds it by accident.
function(hetccl_stand_in name version vendor)
  add_library(hetccl-${name} SHARED calls.cpp comm.cpp communicators.cpp unsupported.cpp)
  target_compile_definitions(hetccl-${name} PRIVATE HETCCL_NCCL_VENDOR="${vendor}")
  target_link_libraries(hetccl-${name} PRIVATE hetccl Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(hetccl-${name} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map
                                             LINKER:-z,nodelete)
  set_target_properties(hetccl-${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version} INSTALL_RPATH $ORIGIN/../..
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/hetccl/nccl)
  install(TARGETS hetccl-${name} LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/hetccl/nccl)
endfunction()

hetccl_stand_in(nccl 2 cuda)
hetccl_stand_in(rccl 1 hip)
