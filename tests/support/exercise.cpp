#include "support/exercise.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <deque>

namespace hetccl::test {

using checking::Call;
using checking::Kind;

#ifdef __SANITIZE_THREAD__
constexpr int thinning = 4;  // TSan takes twenty times as long for each byte.
#else
constexpr int thinning = 1;
#endif

Exerciser::Exerciser(const Communicator& comm, size_t largest)
    : comm_(comm),
      largest_(largest / thinning),
      agreed_(GTEST_FLAG_GET(random_seed) * maxRanks + comm.size()),
      own_(agreed_() + comm.rank()),
      arena_(comm, mostInFlight * (3 * largest_ + 16 * KiB)),
      stream_(comm) {}

void Exerciser::run(std::span<const Call> calls, bool grouped) {
  hetcclStream_t stream = own_() % 2 ? stream_.get() : nullptr;
  if (onGpu(comm_)) stream = stream_.get();  // Ranks that are threads would all share the default stream.
  arena_.reset();
  std::deque<Trial> trials;
  for (const Call& call : calls) trials.emplace_back(comm_, stream, arena_, call, agreed_());

  const auto issueAll = [&] {
    for (const Trial& trial : trials) trial.issue();
  };
  try {
    if (grouped) {
      const Group group;
      issueAll();
    } else {
      issueAll();
    }
    // A copy to pageable memory would block in the vendor's runtime, where no error could end the wait.
    if (onGpu(comm_)) comm_.synchronize(stream);
    for (Trial& trial : trials) trial.fetch();
    comm_.synchronize(stream);
  } catch (const Exception& error) {
    std::string batch = grouped ? "a group" : "a batch";
    for (const Call& call : calls) batch += "; " + call.describe();
    throw Exception(error.code(), error.what() + ("\nin " + batch) + (stream ? "; on a stream" : ""));
  }
  for (Trial& trial : trials) trial.verify();
}

size_t Exerciser::randomCount(size_t most) {
  if (agreed_() % 6 == 0) return agreed_() % 2;
  return static_cast<size_t>(std::pow(most, std::uniform_real_distribution<double>(0, 1)(agreed_)));
}

Call Exerciser::randomCall(Kind kind, hetcclDataType_t type, std::optional<size_t> bytes) {
  Call call = checking::callOfSize(kind, bytes.value_or(largest_), type, comm_.size());
  if (!bytes) call.count = randomCount(call.count);
  call.op = static_cast<hetcclRedOp_t>(agreed_() % opNames.size());
  call.root = static_cast<Rank>(agreed_() % comm_.size());
  for (size_t& share : call.counts) share = agreed_() % 4 ? agreed_() % (call.count + 1) : 0;
  if (kind == Kind::alltoAllv) call.gap = agreed_() % 3;
  return call;
}

Call Exerciser::randomCall(Kind kind) {
  return randomCall(kind, static_cast<hetcclDataType_t>(agreed_() % hetcclNumTypes), std::nullopt);
}

void Exerciser::randomBatches(int batches) {
  for (int batch = 0; batch < batches; ++batch) {
    std::vector<Call> calls(1 + agreed_() % mostInFlight);
    for (Call& call : calls) call = randomCall(static_cast<Kind>(agreed_() % checking::kinds.size()));
    run(calls, agreed_() % 3 == 0);
  }
}

void Exerciser::everyCollective() {
  for (size_t index = 0; index < checking::kinds.size(); ++index) {
    const auto kind = static_cast<Kind>(index);
    const size_t oneElement = sizeof(float) * (checking::infoOf(kind).inShares ? comm_.size() : 1);
    std::vector<Call> calls;
    for (const size_t bytes : {size_t{0}, oneElement, largest_ - oneElement}) {
      calls.push_back(randomCall(kind, hetcclFloat32, bytes));
    }
    run(calls);
    for (Rank root = 0; checking::infoOf(kind).rooted && root < comm_.size(); ++root) {
      Call call = randomCall(kind);
      call.root = root;
      run({&call, 1});
    }
  }
}

void Exerciser::everyTypeAndOp() {
  constexpr std::array reducing = {Kind::allReduce, Kind::reduce, Kind::reduceScatter, Kind::reduceScatterv};
  for (int type = 0; type < hetcclNumTypes; ++type) {
    for (size_t op = 0; op < opNames.size(); ++op) {
      const size_t bytes = 64 * comm_.size() + randomCount(largest_ / 4);
      Call call = randomCall(reducing[agreed_() % reducing.size()], static_cast<hetcclDataType_t>(type), bytes);
      call.op = static_cast<hetcclRedOp_t>(op);
      if (agreed_() % thinning == 0) run({&call, 1});
    }
  }
}

void exercise(const Communicator& comm) {
  Exerciser exerciser(comm);
  exerciser.everyCollective();
  exerciser.everyTypeAndOp();
  exerciser.randomBatches(40 / thinning);
}

void exerciseLightly(const Communicator& comm) { Exerciser(comm).randomBatches(15); }

}  // namespace hetccl::test
