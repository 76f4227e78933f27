#pragma once

#include <hetccl/hetccl.hpp>
#include <optional>
#include <vector>

#include "bench/options.hpp"
#include "check/operator.hpp"

namespace hetccl::bench {

/// A rank's stream and buffers, which serve every size.
struct Workspace {
  Workspace(const Communicator& comm, const Options& options);

  const Communicator& comm;
  std::optional<Stream> stream;  ///< A host rank's calls block instead, unless the options say otherwise.
  Buffer<std::byte> input;
  Buffer<std::byte> output;  ///< Also the one buffer of in-place calls.
  std::vector<std::byte> staging;
  std::vector<std::shared_ptr<void>> registrations;
};

/// One call, ready to be issued many times.
class Workload {
public:
  Workload(Workspace& space, const checking::Call& call, bool inPlace);

  /// Fills the input with values that no earlier seed gave, and spoils the output.
  void load(uint64_t seed);
  /// Counts the wrong elements in this rank's output, after one call on what was loaded.
  size_t countWrong();

  void issue() const { check(part_.issue(input_, output_, op_.get(), comm_, stream_), comm_); }
  void finish() const {
    if (stream_) check(hetcclStreamSynchronize(comm_, stream_), comm_);
  }
  /// Returns on all ranks at nearly the same time.
  void meet() const;

private:
  void transfer(const std::byte* from, std::byte* to, size_t count) const;

  Workspace& space_;
  hetcclComm_t comm_;
  hetcclStream_t stream_;
  checking::Part part_;
  checking::Operator op_;
  std::byte* input_;
  std::byte* output_;
  std::optional<checking::Pattern> pattern_;
};

}  // namespace hetccl::bench
