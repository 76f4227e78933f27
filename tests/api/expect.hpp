#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/exercise.hpp"
#include "support/job.hpp"

namespace hetccl::test {

using testing::AllOf;
using testing::AnyOf;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

/// The message of the error that the function must end with.
inline std::string errorOf(const std::function<void()>& function) {
  try {
    function();
  } catch (const Exception& error) {
    return error.what();
  }
  ADD_FAILURE() << "it should have failed";
  return {};
}

/// The sum over the ranks, by a call on host memory that is waited for.
inline int sumOver(const Communicator& comm, int value) {
  comm.allReduce(&value, &value, 1);
  comm.synchronize();
  return value;
}

}  // namespace hetccl::test
