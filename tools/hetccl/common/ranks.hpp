// What the commands that run as a job's ranks all do.
#pragma once

#include <hetccl/hetccl.hpp>
#include <span>

#include "base/types.hpp"

namespace hetccl {

inline std::string reportOf(const Communicator& comm, const char* topic) {
  const char* json = nullptr;
  comm.check(hetcclCommReport(comm.get(), topic, &json));
  return json;
}

/// Returns on all ranks at nearly the same time. A command also ends with it: a launcher ends every rank once one has
/// failed, so none may leave before the results are out.
inline void meet(const Communicator& comm, hetcclStream_t stream = nullptr) {
  comm.barrier(stream);
  comm.synchronize(stream);
}

inline double percentile(std::span<const double> sorted, size_t percent) {
  return sorted[divideUp(sorted.size() * percent, 100) - 1];
}

}  // namespace hetccl
