#pragma once

#include <vector>

#include "runtime/communicator.hpp"

namespace hetccl {

/// Submits one thread's calls so that they progress together. It keeps its memory from one use to the next.
class Submission {
public:
  /// Returns when the blocking calls have ended and the others are on their streams. Nothing is submitted unless every
  /// call could be prepared.
  void submit(const std::vector<Request>& requests);

private:
  struct Stream {
    Device* device;
    hetcclStream_t stream;
    std::vector<ProgramBuilder::Entry> entries;
    ProgramBuilder builder;
    std::span<hetcclProgram> programs;
  };

  void prepare(const std::vector<Request>& requests);
  Stream& streamOf(const Request& request);
  bool launchesHere(const Stream& stream) const;
  void launchAndWait(const std::vector<Request>& requests);
  static void launch(Stream& stream);
  void runBlocking(const std::vector<Request>& requests);

  std::vector<Operation*> operations_;  ///< By request.
  std::vector<Stream> streams_;         ///< The first `streamCount_` are in use.
  size_t streamCount_ = 0;
  std::vector<Communicator*> driven_;  ///< Those whose engine this thread drives.
  std::vector<Operation*> ended_;
};

}  // namespace hetccl
