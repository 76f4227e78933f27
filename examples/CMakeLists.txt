# It builds as a part of hetccl, or by itself against an installed one.
cmake_minimum_required(VERSION 3.22)
project(hetccl_examples LANGUAGES C CXX)

if(NOT TARGET hetccl::hetccl)
  find_package(hetccl 0.1 REQUIRED)
endif()

add_executable(allreduce allreduce.c)
target_link_libraries(allreduce PRIVATE hetccl::hetccl)

add_executable(ring ring.cpp)
target_link_libraries(ring PRIVATE hetccl::hetccl)
target_compile_features(ring PRIVATE cxx_std_17)

add_executable(shrink shrink.cpp)
target_link_libraries(shrink PRIVATE hetccl::hetccl)
target_compile_features(shrink PRIVATE cxx_std_17)
