#pragma once

#include "bench/result.hpp"
#include "bench/workload.hpp"

namespace hetccl::bench {

/// Times and checks calls. All ranks use theirs together, and get the same results.
class Meter {
public:
  Meter(const Communicator& comm, const Options& options) : options_(options), space_(comm, options) {}

  Result measure(const checking::Call& call);

private:
  void warmUp(Workload& work);
  int chooseIterations(Workload& work) const;
  double timeTogether(Workload& work, int iterations) const;
  Percentiles timeEach(Workload& work, int iterations) const;
  std::optional<uint64_t> countWrong(Workload& work, bool lastResultToo);
  template <class T>
  void combine(T* values, size_t count, hetcclRedOp_t op) const;

  const Options& options_;
  Workspace space_;
  uint64_t seed_ = 0;
};

}  // namespace hetccl::bench
