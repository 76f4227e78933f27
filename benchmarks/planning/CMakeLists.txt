add_executable(planning planning.cpp)
target_link_libraries(planning PRIVATE hetccl_algorithms)
