# It needs clang, so tests/fuzz/run makes a build of its own. Other builds list the source only for the linter.
if(NOT HETCCL_SANITIZE MATCHES fuzzer)
  add_library(fuzz_parsers OBJECT EXCLUDE_FROM_ALL parsers.cpp)
  target_link_libraries(fuzz_parsers PRIVATE hetccl_base)
  return()
endif()
set(src ${PROJECT_SOURCE_DIR}/src)
add_executable(fuzz_parsers parsers.cpp ${src}/runtime/tuning_file.cpp ${src}/transport/credit/inbox.cpp
                            ${src}/plan/signature.cpp)
target_link_libraries(fuzz_parsers PRIVATE hetccl_control hetccl_diagnosis nlohmann_json::nlohmann_json)
target_link_options(fuzz_parsers PRIVATE -fsanitize=fuzzer)
