#include "bench/bench.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <fstream>
#include <iostream>

#include "base/error.hpp"
#include "bench/meter.hpp"
#include "bench/report.hpp"
#include "common/files.hpp"
#include "common/ranks.hpp"

namespace hetccl::bench {
namespace {

std::vector<RankPlace> gatherPlaces(const Communicator& comm) {
  struct Place {
    char host[72];
    char device[56];
  } mine{};
  gethostname(mine.host, sizeof mine.host - 1);
  comm.device().copy(mine.device, sizeof mine.device - 1);
  std::vector<Place> all(comm.size());
  comm.check(hetcclAllGather(&mine, all.data(), sizeof mine, hetcclChar, comm.get(), nullptr));
  comm.synchronize();

  std::vector<RankPlace> places;
  places.reserve(all.size());
  for (const Place& place : all) places.push_back({place.host, place.device});
  return places;
}

std::vector<checking::Call> callsOf(const Options& options, int ranks) {
  const checking::KindInfo& kind = checking::infoOf(options.kind);
  if (options.root >= ranks) {
    throw std::invalid_argument(fmt::format("-r is {}, but the last rank is {}", *options.root, ranks - 1));
  }
  if (options.kind == checking::Kind::pingPong && ranks < 2) throw std::invalid_argument("send needs two ranks");
  const Rank firstRoot = options.root.value_or(0);
  const Rank lastRoot = kind.rooted && !options.root ? ranks - 1 : firstRoot;

  std::vector<checking::Call> calls;
  for (const hetcclDataType_t type : options.types) {
    for (const hetcclRedOp_t op : kind.reduces ? options.ops : std::vector{hetcclSum}) {
      for (Rank root = firstRoot; root <= lastRoot; ++root) {
        for (const size_t size : options.sizes) {
          checking::Call& call = calls.emplace_back(checking::callOfSize(options.kind, size, type, ranks));
          call.op = op;
          call.root = root;
        }
      }
    }
  }
  return calls;
}

}  // namespace

bool runAsRank(const Options& options) {
  const auto comm = Communicator::fromEnvironment();
  const auto calls = callsOf(options, comm.size());
  const auto places = gatherPlaces(comm);

  std::ofstream file;
  if (comm.rank() == 0 && !options.output.empty()) {
    file.open(options.output);
    if (!file) throw systemError("cannot write " + options.output);
  }
  std::ostream& out = file.is_open() ? file : std::cout;
  const auto report = comm.rank() == 0 ? Report::make(options, places, out) : nullptr;

  Meter meter(comm, options);
  uint64_t wrong = 0;
  for (const checking::Call& call : calls) {
    const Result result = meter.measure(call);
    wrong += result.wrong();
    if (report) report->add(result);
  }
  if (report) report->finish(wrong);
  flushResults(out);
  meet(comm);
  return wrong == 0;
}

}  // namespace hetccl::bench
