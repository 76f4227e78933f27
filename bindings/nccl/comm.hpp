// NCCL's types are hetccl's under other names, so no NCCL header is needed. Only the communicator is wrapped.
#pragma once

#include <hetccl/hetccl.h>

#include <atomic>
#include <functional>
#include <memory>
#include <string>

/// Begins the definition of an entry point, and gives it NCCL's second name for profilers.
#define NCCL_API(Result, name, ...)                                                         \
  extern "C" HETCCL_API Result name(__VA_ARGS__) noexcept;                                  \
  extern "C" HETCCL_API Result p##name(__VA_ARGS__) noexcept __attribute__((alias(#name))); \
  Result name(__VA_ARGS__) noexcept

/// Creations run on threads of their own, which is all that groups and non-blocking communicators need. One counts as
/// a job of the new communicator, and of its parent if it has one.
struct ncclComm {
  ncclComm() = default;
  ncclComm(const ncclComm&) = delete;
  ncclComm& operator=(const ncclComm&) = delete;
  ~ncclComm();

  bool busy() const { return jobsEnded != jobsBegun; }
  void awaitJobs(unsigned count) const;

  std::shared_ptr<ncclComm> self;  ///< The program's reference. A job holds another, so an abort need not wait for it.
  bool blocking = true;
  bool fnuz = false;  ///< To this process, NCCL's fp8 types mean the FNUZ encodings.
  std::atomic<bool> revoked{false};
  std::atomic<unsigned> jobsBegun{0};
  std::atomic<unsigned> jobsEnded{0};  ///< Its increments publish the three fields below.
  std::atomic<hetcclComm_t> inner{nullptr};
  hetcclResult_t failure = hetcclSuccess;  ///< Of its creation.
  std::string cause;
};

namespace hetccl::nccl {

/// This thread's text for ncclGetLastError.
std::string& lastError();

/// Reports an error of this library's own.
hetcclResult_t refuse(hetcclResult_t result, const std::string& cause);

/// Passes on a result of hetccl.
inline hetcclResult_t relay(hetcclResult_t result, hetcclComm_t inner = nullptr) {
  if (result != hetcclSuccess) [[unlikely]]
    lastError() = hetcclGetLastError(inner);
  return result;
}

/// Waits for the communicator's jobs, and says whether it can be used.
hetcclResult_t settle(const ncclComm* comm);

/// Calls `function` with hetccl's communicator.
template <class Function>
hetcclResult_t with(const ncclComm* comm, Function function) {
  if (!comm || comm->busy() || !comm->inner) [[unlikely]] {
    if (const hetcclResult_t result = settle(comm); result != hetcclSuccess) return result;
  }
  hetcclComm_t inner = comm->inner;
  return relay(function(inner), inner);
}

struct Creation {
  ncclComm** result;
  bool blocking = true;
  bool fnuz = false;
  ncclComm* parent = nullptr;
  bool joins = true;  ///< False for a rank that only helps others to split.
  std::function<hetcclResult_t(hetcclComm_t*)> make;
};

/// Starts a creation. A blocking one is awaited here, or else by the end of the outermost group.
hetcclResult_t create(Creation creation);

hetcclResult_t startGroup();
hetcclResult_t endGroup();

}  // namespace hetccl::nccl
