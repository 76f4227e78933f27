#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.hpp"

namespace hetccl {

/// Speaks for a rank's calls, even while its application is busy. It is called under the control plane's lock.
class Witness {
public:
  virtual ~Witness() = default;

  /// For a rank that asks, and from a rank that we asked.
  virtual std::string answer() = 0;
  virtual void hear(std::string_view answer) = 0;
  /// Its latest calls, for its neighbours to compare with theirs. A difference is the communicator's error.
  virtual std::string calls() = 0;
  virtual std::optional<Error> compare(std::string_view theirName, std::string_view theirCalls) = 0;
  /// The communicator's first error is about to be set, and no call has ended with it yet. Returns the error to set.
  virtual Error failing(const Error& error) = 0;
};

}  // namespace hetccl
