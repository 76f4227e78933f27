#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <iterator>
#include <sstream>

#include "support/process.hpp"

namespace hetccl::test {

inline std::vector<std::string> wordsOf(const std::string& text) {
  std::istringstream words(text);
  return {std::istream_iterator<std::string>(words), {}};
}

/// Runs the hetccl command with arguments that hold no spaces. The word HETCCL among them is the command again.
inline Finished runHetccl(const std::string& arguments, const std::vector<std::string>& environment = {}) {
  auto command = wordsOf("HETCCL " + arguments);
  std::replace(command.begin(), command.end(), std::string("HETCCL"), std::string(HETCCL_COMMAND));
  return runProgram(command, environment);
}

/// The standard output of a command that must succeed.
inline std::string outputOf(const std::string& arguments, const std::vector<std::string>& environment = {}) {
  const Finished finished = runHetccl(arguments, environment);
  EXPECT_EQ(finished.status, 0) << arguments << '\n' << finished.out << finished.err;
  return finished.out;
}

/// The standard error of a command that must fail.
inline std::string complaintOf(const std::string& arguments, const std::vector<std::string>& environment = {}) {
  const Finished finished = runHetccl(arguments, environment);
  EXPECT_TRUE(finished.status > 0 && finished.status < 128) << arguments << " ended with " << finished.status;
  return finished.err;
}

}  // namespace hetccl::test
