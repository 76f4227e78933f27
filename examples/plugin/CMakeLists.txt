cmake_minimum_required(VERSION 3.22)
project(hetccl-example LANGUAGES C)

find_package(hetccl REQUIRED)

# libhetccl-example.so. It needs only the headers: a plugin never calls hetccl.
add_library(hetccl-example MODULE plugin.c)
target_link_libraries(hetccl-example PRIVATE hetccl::headers)
set_target_properties(hetccl-example PROPERTIES C_VISIBILITY_PRESET hidden)
