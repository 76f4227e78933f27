add_executable(fault-times times.cpp)
target_link_libraries(fault-times PRIVATE hetccl fmt::fmt)
