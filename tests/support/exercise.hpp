#pragma once

#include <span>

#include "support/trial.hpp"

namespace hetccl::test {

/// Makes checked calls on a communicator, and throws at the first wrong one. All ranks use theirs alike. Each batch of
/// calls goes to a stream or to none, as each rank's chance has it. GTEST_RANDOM_SEED picks other calls.
class Exerciser {
public:
  /// `largest` is the size of a call's larger buffer, in bytes.
  explicit Exerciser(const Communicator& comm, size_t largest = 600 * KiB);

  /// Issues all of the calls before it waits for any.
  void run(std::span<const checking::Call> calls, bool grouped = false);

  /// Of any type, op, root and size. Counts of 0 and 1, and empty shares, are common.
  checking::Call randomCall(checking::Kind kind);
  checking::Call randomCall(checking::Kind kind, hetcclDataType_t type, std::optional<size_t> bytes);

  void randomBatches(int batches);
  /// With every root, empty, with one element, and at the largest size.
  void everyCollective();
  void everyTypeAndOp();

private:
  size_t randomCount(size_t most);

  static constexpr size_t mostInFlight = 4;

  const Communicator& comm_;
  size_t largest_;
  Random agreed_;  ///< The same on all ranks.
  Random own_;
  Arena arena_;
  Stream stream_;
};

/// All that an Exerciser can do, briefly.
void exercise(const Communicator& comm);
/// Just a few random calls.
void exerciseLightly(const Communicator& comm);

}  // namespace hetccl::test
