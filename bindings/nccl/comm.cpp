#include "comm.hpp"

#include <cstdio>
#include <system_error>
#include <thread>
#include <utility>
#include <vector>

ncclComm::~ncclComm() {
  if (inner) hetcclCommAbort(inner);
}

void ncclComm::awaitJobs(unsigned count) const {
  for (unsigned ended = jobsEnded; ended < count; ended = jobsEnded) jobsEnded.wait(ended);
}

namespace hetccl::nccl {
namespace {

struct Started {
  std::shared_ptr<ncclComm> comm;
  ncclComm** result;
};

struct Group {
  int depth = 0;
  std::vector<Started> creations;
};

thread_local Group group;

void endJob(ncclComm& comm) {
  ++comm.jobsEnded;
  comm.jobsEnded.notify_all();
}

hetcclResult_t awaitCreations() {
  hetcclResult_t outcome = hetcclSuccess;
  for (const Started& started : std::exchange(group.creations, {})) {
    ncclComm& comm = *started.comm;
    if (!comm.blocking) {
      if (outcome == hetcclSuccess) outcome = hetcclInProgress;
      continue;
    }
    comm.awaitJobs(1);
    if (comm.failure == hetcclSuccess) continue;
    outcome = comm.failure;
    lastError() = comm.cause;
    *started.result = nullptr;
    comm.self.reset();
  }
  return outcome;
}

}  // namespace

std::string& lastError() {
  thread_local std::string text;
  return text;
}

hetcclResult_t refuse(hetcclResult_t result, const std::string& cause) {
  // Many programs print only the result code.
  std::fprintf(stderr, "hetccl: %s\n", cause.c_str());
  lastError() = cause;
  return result;
}

hetcclResult_t settle(const ncclComm* comm) {
  if (!comm) return refuse(hetcclInvalidArgument, "comm is null");
  comm->awaitJobs(comm->jobsBegun);
  if (comm->failure != hetcclSuccess) lastError() = comm->cause;
  return comm->failure;
}

hetcclResult_t create(Creation creation) {
  const auto comm = std::make_shared<ncclComm>();
  comm->blocking = creation.blocking;
  comm->fnuz = creation.fnuz;
  comm->jobsBegun = 1;
  const auto parent = creation.parent ? creation.parent->self : nullptr;
  const unsigned earlier = parent ? parent->jobsBegun++ : 0;
  try {
    std::thread([comm, parent, earlier, make = std::move(creation.make)] {
      if (parent) parent->awaitJobs(earlier);
      hetcclComm_t inner = nullptr;
      comm->failure = make(&inner);
      if (comm->failure != hetcclSuccess) comm->cause = hetcclGetLastError(nullptr);
      comm->inner = inner;
      if (parent) endJob(*parent);
      endJob(*comm);
    }).detach();
  } catch (const std::system_error& error) {
    if (parent) --parent->jobsBegun;
    return refuse(hetcclSystemError, std::string("cannot start a thread to create a communicator: ") + error.what());
  }
  if (creation.joins) comm->self = comm;
  *creation.result = comm->self.get();
  group.creations.push_back({comm, creation.result});
  return group.depth > 0 ? hetcclSuccess : awaitCreations();
}

hetcclResult_t startGroup() {
  ++group.depth;
  return relay(hetcclGroupStart());
}

hetcclResult_t endGroup() {
  const hetcclResult_t calls = relay(hetcclGroupEnd());
  if (group.depth == 0 || --group.depth > 0 || group.creations.empty()) return calls;
  const hetcclResult_t creations = awaitCreations();
  return calls != hetcclSuccess ? calls : creations;
}

}  // namespace hetccl::nccl
