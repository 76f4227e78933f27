find_package(CLI11 REQUIRED)

# Calls with known results, for the benchmarks and the tests. Like them, it uses the library only as its users do.
file(GLOB sources CONFIGURE_DEPENDS check/*.cpp)
add_library(hetccl_check STATIC ${sources})
target_include_directories(hetccl_check PUBLIC . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(hetccl_check PUBLIC hetccl fmt::fmt)

add_library(hetccl_common STATIC common/files.cpp)
target_include_directories(hetccl_common PUBLIC .)
target_link_libraries(hetccl_common PUBLIC hetccl hetccl_base nlohmann_json::nlohmann_json)

file(GLOB sources CONFIGURE_DEPENDS bench/*.cpp)
add_library(hetccl_bench STATIC ${sources})
target_link_libraries(hetccl_bench PUBLIC hetccl_check hetccl_common)

file(GLOB sources CONFIGURE_DEPENDS doctor/*.cpp)
add_library(hetccl_doctor STATIC ${sources})
target_link_libraries(hetccl_doctor PUBLIC hetccl_common PRIVATE hetccl_device hetccl_topology)

file(GLOB sources CONFIGURE_DEPENDS run/*.cpp)
add_library(hetccl_run STATIC ${sources})
target_link_libraries(hetccl_run PUBLIC hetccl_common PRIVATE hetccl_control hetccl_topology)

add_subdirectory(page)

file(GLOB sources CONFIGURE_DEPENDS planning/*.cpp)
add_library(hetccl_planning STATIC ${sources})
target_link_libraries(hetccl_planning PUBLIC hetccl_bench hetccl_runtime hetccl_page)

file(GLOB sources CONFIGURE_DEPENDS sweep/*.cpp)
add_library(hetccl_sweep STATIC ${sources})
target_link_libraries(hetccl_sweep PUBLIC hetccl_planning)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(hetccl_command ${sources})
target_link_libraries(hetccl_command PRIVATE hetccl_sweep hetccl_doctor hetccl_run CLI11::CLI11)
# CLI11 takes far longer to compile than our use of it, so compile it once.
set_target_properties(hetccl_command PROPERTIES OUTPUT_NAME hetccl UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_compile_options(hetccl_command PRIVATE -O1)
