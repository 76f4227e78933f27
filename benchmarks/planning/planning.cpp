// Times how long one rank of a huge job takes to build its Job and to plan each collective, and prints the slowest
// first. The optional argument is the number of ranks, a multiple of 256 up to the default of 16,384.

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <limits>

#include "algorithms/algorithm.hpp"
#include "base/values.hpp"
#include "topology/file.hpp"

namespace hetccl {
namespace {

struct Cell {
  std::string what;
  double milliseconds = 0;
  size_t planBytes = 0;
};

std::vector<std::string> layoutsOf(int ranks) {
  const int hosts = ranks / 8;
  return {
      fmt::format("cuda:{}x8", hosts),
      fmt::format("host:{}x1", ranks),
      fmt::format("host:{}x128@2x200G", ranks / 128),
      fmt::format("cuda:{0}x8,hip:{0}x8", hosts / 2),
      fmt::format("cuda:{}x8@1x400G,hip:{}x8@2x100G", hosts * 3 / 4 + 1, hosts / 4 - 1),
      fmt::format("cuda:{}x8,hip:1x6,host:1x2", hosts - 1),
      fmt::format("cuda/a:{0}x8,cuda/b:{0}x8,hip/a:{0}x8,hip/b:{0}x8", hosts / 4),
      fmt::format("cuda/a:{}x8@8x400G,cuda/b:{}x8@3x200G,hip:{}x4@1x100G,host:{}x2@1x25G", hosts / 2 + 3, hosts / 4 - 3,
                  hosts / 4, hosts / 2),
  };
}

/// The least of three runs.
double millisecondsOf(const auto& work) {
  std::chrono::duration<double, std::milli> least(std::numeric_limits<double>::max());
  for (int run = 0; run < 3; ++run) {
    const auto start = std::chrono::steady_clock::now();
    work();
    least = std::min<decltype(least)>(least, std::chrono::steady_clock::now() - start);
  }
  return least.count();
}

size_t bytesOf(const Plan& plan) {
  size_t bytes = plan.loops.capacity() * sizeof(Loop);
  for (const Loop& loop : plan.loops) {
    bytes += loop.steps.capacity() * sizeof(Step);
    for (const Step& step : loop.steps) bytes += (step.inputs.capacity() + step.outputs.capacity()) * sizeof(Operand);
  }
  return bytes;
}

/// With `block` floats for each rank, or with none to twice as many where the counts are uneven.
Call callOf(const Job& job, Collective collective, size_t block, Rank self) {
  using enum Collective;
  const size_t size = job.size();
  const auto between = [&](size_t from, size_t to) { return (from + to) % 3 * block * sizeof(float); };
  std::vector<Extent> uneven;
  for (size_t rank = 0; rank < size; ++rank) {
    uneven.push_back({rank == 0 ? 0 : uneven.back().end(), between(collective == alltoAllV ? self : 0, rank)});
  }
  const bool whole = collective == allReduce || collective == reduce || collective == broadcast;
  Call call{{collective, collective == barrier ? 0 : whole && block > 1 ? block * size : block, hetcclFloat32}};
  if (collective == reduceScatterV || collective == allGatherV) call.shares = uneven;
  if (collective != alltoAllV) return call;
  call.sends = call.receives = uneven;
  for (size_t pair = 0; needsCountMatrix(job) && pair < size * size; ++pair) {
    call.matrix.push_back(between(pair / size, pair % size));
  }
  return call;
}

/// Adds a cell for a small and a large call, each with the slower of the root and the last rank.
void timeCollective(std::vector<Cell>& cells, const Job& job, Collective collective, std::string_view where) {
  for (const size_t block : {size_t{1}, 64 * KiB}) {
    Cell cell;
    for (const Rank self : {0, job.size() - 1}) {
      const Call call = callOf(job, collective, block, self);
      const Algorithm algorithm = chooseAlgorithm(job, call);
      cell.what = fmt::format("{:<5} {:<14} {:<13} {}", block == 1 ? "small" : "large",
                              collectiveNames[static_cast<size_t>(collective)], algorithm.name, where);
      cell.planBytes = std::max(cell.planBytes, bytesOf(algorithm.planFor(self)));
      cell.milliseconds =
          std::max(cell.milliseconds, millisecondsOf([&] { chooseAlgorithm(job, call).planFor(self); }));
    }
    cells.push_back(cell);
  }
}

void timeLayout(std::vector<Cell>& cells, const std::string& layout) {
  const Topology topology = parseShorthand(layout);
  cells.push_back({fmt::format("{:<34} {}", "building the Job", layout), millisecondsOf([&] { Job(topology, {}); })});

  for (const bool native : {false, true}) {
    const Job job(topology, {.native = native});
    if (native && !job.native(0)) continue;
    for (int kind = 0; kind <= static_cast<int>(Collective::barrier); ++kind) {
      timeCollective(cells, job, static_cast<Collective>(kind), layout + (native ? ", with libraries" : ""));
    }
  }
  for (const char* schedule :
       {"linear", "pairwise", "window:8", "same-order:8", "block:64", "bruck", "forward", "aggregate"}) {
    const Job job(topology, {.alltoall = parseSchedule(schedule)});
    for (const Collective collective : {Collective::alltoAll, Collective::alltoAllV}) {
      timeCollective(cells, job, collective, fmt::format("{}, HETCCL_ALLTOALL={}", layout, schedule));
    }
  }
}

}  // namespace
}  // namespace hetccl

int main(int argc, char** argv) try {
  using namespace hetccl;
  const int ranks = argc > 1 ? values::parseInteger(argv[1], 256, 16384) : 16384;
  std::vector<Cell> cells;
  for (const std::string& layout : layoutsOf(ranks)) timeLayout(cells, layout);
  std::ranges::sort(cells, std::greater(), &Cell::milliseconds);
  fmt::print("{:>8} {:>8}  {:<20} {:<13} {}\n", "ms", "plan MiB", "call", "algorithm", "layout");
  for (const Cell& cell : cells) {
    fmt::print("{:8.2f} {:8.2f}  {}\n", cell.milliseconds, static_cast<double>(cell.planBytes) / MiB, cell.what);
  }
} catch (const hetccl::Error& error) {
  fmt::print(stderr, "planning: {}\n", error.what());
  return 1;
}
