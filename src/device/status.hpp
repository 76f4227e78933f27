#pragma once

#include <hetccl/plugin.h>

#include <exception>
#include <string>

namespace hetccl {

/// For plugins written in C++: runs `body`, and turns what it throws into a status.
template <class Body>
hetcclStatus statusOf(Body&& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (const std::exception& error) {
    thread_local std::string cause;
    cause = error.what();
    return cause.c_str();
  }
}

}  // namespace hetccl
