add_executable(paged_transfer paged_transfer.cpp)
target_link_libraries(paged_transfer PRIVATE hetccl fmt::fmt)

add_executable(row_kernels row_kernels.cpp)
target_link_libraries(row_kernels PRIVATE hetccl_device)
