# The wheel: pyproject.toml has this installed into the folder of the Python package.
cmake_minimum_required(VERSION 3.22)
project(hetccl_wheel LANGUAGES C CXX)

set(CMAKE_INSTALL_LIBDIR lib)
add_subdirectory(../.. hetccl)
install(DIRECTORY hetccl/ DESTINATION . PATTERN __pycache__ EXCLUDE)
install(FILES ../../src/base/backoff.hpp DESTINATION include/base)

# Builds the binding into the wheel if this Python has PyTorch. Otherwise it is built at first use.
# -E lets Python look past pip's isolated build environment.
option(HETCCL_PREBUILD "Build the PyTorch binding into the wheel" ON)
if(HETCCL_PREBUILD)
  string(STRIP "${CMAKE_CXX_COMPILER_LAUNCHER} ${CMAKE_CXX_COMPILER}" compiler)
  install(CODE "
    execute_process(
      COMMAND \"${CMAKE_COMMAND}\" -E env \"CXX=${compiler}\" \"${Python_EXECUTABLE}\" -E -B -m hetccl --into-package
      WORKING_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}/..\")")
endif()
