#include "runtime/group.hpp"

#include <algorithm>
#include <future>

#include "algorithms/algorithm.hpp"

namespace hetccl {
namespace {

/// Joins each send of a rank to itself with the matching receive, into a copy.
void pairSelfTransfers(std::vector<Request>& requests) {
  const auto toSelf = [](const Request& request, Request::Kind kind) {
    return request.kind == kind && request.peer == request.communicator->rank();
  };
  for (size_t i = 0; i < requests.size(); ++i) {
    const bool sends = toSelf(requests[i], Request::Kind::send);
    if (!sends && !toSelf(requests[i], Request::Kind::receive)) continue;
    Request& first = requests[i];
    const auto second =
        std::find_if(requests.begin() + static_cast<ptrdiff_t>(i), requests.end(), [&](const Request& other) {
          return other.communicator == first.communicator &&
                 toSelf(other, sends ? Request::Kind::receive : Request::Kind::send);
        });
    if (second == requests.end()) {
      throw Error(hetcclInvalidUsage, "a rank that sends to itself must make the send and the receive in one group");
    }
    if (first.call.signature != second->call.signature) {
      throw mismatch(first.communicator->job().topology(), first.peer, first.call.signature, first.peer,
                     second->call.signature);
    }
    // The copy goes on the receive's stream, where its result is awaited.
    const void* input = sends ? first.input : second->input;
    if (sends) first = *second;
    first.kind = Request::Kind::copy;
    first.input = input;
    first.buffers.inputBytes = first.buffers.outputBytes;
    requests.erase(second);
  }
}

void runTogether(const std::vector<std::function<void()>>& actions) {
  std::vector<std::future<void>> running;
  running.reserve(actions.size());
  for (const std::function<void()>& action : actions) running.push_back(std::async(std::launch::async, action));
  for (std::future<void>& each : running) each.get();
}

/// The first pair whose two ends disagree, as the error that the direct schedules would have found.
void checkCounts(const Request& request) {
  Communicator& communicator = *request.communicator;
  const Call& call = request.call;
  const size_t element = sizeOf(call.signature.type());
  for (Rank from = 0; from < communicator.size(); ++from) {
    const size_t sent = call.bytesBetween(from, communicator.rank(), communicator.size());
    if (sent == call.receives[from].bytes) continue;
    communicator.control().fail(mismatch(communicator.job().topology(), communicator.rank(),
                                         call.signature.withCount(call.receives[from].bytes / element), from,
                                         call.signature.withCount(sent / element)));
    communicator.failure().throwIfHappened();
  }
}

}  // namespace

Group& Group::ofThisThread() {
  static thread_local Group group;
  return group;
}

void Group::add(Request&& request) {
  requestTransfers();
  requests_.push_back(std::move(request));
  if (!open()) flush();
}

void Group::addCreation(std::function<void()> creation) {
  open() ? creations_.push_back(std::move(creation)) : creation();
}

void Group::end() {
  if (!open()) throw Error(hetcclInvalidUsage, "there is no hetcclGroupStart for this end");
  if (--depth_ > 0) return;
  --openGroups;
  opened = nullptr;
  flush();
}

void Group::flush() {
  const ScopeExit reset([this] {
    for (Communicator* communicator : issuedOn_) communicator->setIssuing(false);
    issuedOn_.clear();
    transfers_.clear();
    requests_.clear();
    creations_.clear();
    error_.reset();
  });
  if (error_) throw Error(*error_);

  if (!creations_.empty()) runTogether(creations_);
  const auto markIssuing = [this](const auto& calls) {
    for (const auto& call : calls) {
      if (!call.communicator->setIssuing(true)) issuedOn_.push_back(call.communicator);
    }
  };
  markIssuing(transfers_);
  markIssuing(requests_);
  attemptTransfers();
  if (requests_.empty()) return;
  pairSelfTransfers(requests_);
  exchangeCounts();
  submission_.submit(requests_);
}

void Group::requestTransfers() {
  for (const Repetition& call : transfers_) requests_.push_back(call.communicator->requestFor(call));
  transfers_.clear();
}

/// The sends go first. From the first transfer that has to wait, all are left to be submitted.
void Group::attemptTransfers() {
  bool waits = false;
  for (const Request::Kind kind : {Request::Kind::send, Request::Kind::receive}) {
    for (const Repetition& call : transfers_) {
      if (call.kind != kind) continue;
      waits = waits || !call.communicator->attempt(call);
      if (waits) requests_.push_back(call.communicator->requestFor(call));
    }
  }
}

/// A relay must know the size of every block that it hands on, so the callers of a relayed alltoAllV wait for that.
void Group::exchangeCounts() {
  const auto relayed = [](const Request& request) {
    return request.call.collective() == Collective::alltoAllV && needsCountMatrix(request.communicator->job());
  };
  std::vector<Request> gathers;
  for (Request& request : requests_) {
    if (!relayed(request)) continue;
    Communicator& communicator = *request.communicator;
    if (communicator.device()->captureId(request.stream) != 0) {
      throw Error(hetcclInvalidUsage, "a graph cannot capture an alltoallv whose HETCCL_ALLTOALL relays");
    }
    const size_t size = communicator.size();
    request.call.matrix.resize(size * size);
    size_t* row = &request.call.matrix[communicator.rank() * size];
    std::ranges::transform(request.call.sends, row, &Extent::bytes);
    const Call gather{{Collective::allGather, size, hetcclUint64}};
    gathers.push_back({.communicator = &communicator,
                       .call = gather,
                       .input = row,
                       .output = request.call.matrix.data(),
                       .stream = communicator.ownStream(),
                       .buffers = buffersOf(gather, communicator.rank(), communicator.size()),
                       .inPlace = true});
  }
  if (gathers.empty()) return;
  submission_.submit(gathers);
  for (const Request& gather : gathers) gather.communicator->synchronize(gather.stream);
  for (const Request& request : requests_) {
    if (relayed(request)) checkCounts(request);
  }
}

}  // namespace hetccl
