# hetccl_layer(NAME DEPENDENCY...) makes the static library hetccl_NAME from the folder NAME.
function(hetccl_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/src/${name}/*.cpp)
  add_library(hetccl_${name} STATIC ${sources})
  target_include_directories(hetccl_${name} PUBLIC ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(hetccl_${name} PUBLIC ${ARGN})
endfunction()

hetccl_layer(base hetccl_headers fmt::fmt Threads::Threads PRIVATE spdlog::spdlog)
hetccl_layer(topology hetccl_base PRIVATE nlohmann_json::nlohmann_json PkgConfig::hwloc)
hetccl_layer(plan hetccl_topology)
hetccl_layer(algorithms hetccl_plan PRIVATE nlohmann_json::nlohmann_json)
hetccl_layer(diagnosis hetccl_plan PRIVATE nlohmann_json::nlohmann_json)
hetccl_layer(device hetccl_base PRIVATE ${CMAKE_DL_LIBS})
include(device/kernels.cmake)
hetccl_layer(control hetccl_base PRIVATE OpenSSL::Crypto)
hetccl_layer(transport hetccl_plan hetccl_device hetccl_control PRIVATE PkgConfig::ibverbs)
hetccl_layer(runtime hetccl_algorithms hetccl_diagnosis hetccl_transport PRIVATE nlohmann_json::nlohmann_json)

file(GLOB api CONFIGURE_DEPENDS api/*.cpp)
add_library(hetccl SHARED ${api})
target_link_libraries(hetccl PRIVATE hetccl_runtime)
target_include_directories(hetccl PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# We live in other people's processes: export the C ABI alone, and never unload while our threads may run.
target_link_options(hetccl PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map
                                   LINKER:-z,nodelete)
set_target_properties(hetccl PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
add_library(hetccl::hetccl ALIAS hetccl)
