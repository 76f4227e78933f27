#include "bench/moe.hpp"

#include <fmt/core.h>
#include <hetccl/moe.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <hetccl/hetccl.hpp>

#include "bench/moe_problem.hpp"
#include "common/ranks.hpp"

namespace hetccl::bench {
namespace {

/// Values in the rank's device memory.
template <class T>
struct Resident {
  Resident(const Communicator& comm, const std::vector<T>& values) : comm(comm), buffer(comm, values.size()) {
    write(values);
  }

  void write(const std::vector<T>& values) const {
    comm.copy(values.data(), buffer.data(), values.size());
    comm.synchronize();
  }

  /// Counts the values that are not as expected, and leaves zeros for the next call to overwrite.
  uint64_t takeWrong(const std::vector<T>& expected) const {
    std::vector<T> values(expected.size());
    comm.copy(buffer.data(), values.data(), values.size());
    comm.synchronize();
    uint64_t wrong = 0;
    for (size_t i = 0; i < values.size(); ++i) wrong += std::exchange(values[i], 0) != expected[i] ? 1 : 0;
    write(values);
    return wrong;
  }

  const Communicator& comm;
  Buffer<T> buffer;
};

/// An array that a dispatch moves.
struct Cargo {
  Cargo(const Communicator& comm, const MoeProblem& problem, size_t width)
      : rowBytes(2 * width),
        expected(problem.rows(width)),
        tokens(comm, problem.tokens(width, false)),
        rows(comm, Halves(expected.size())) {}

  size_t rowBytes;
  Halves expected;
  Resident<uint16_t> tokens;
  Resident<uint16_t> rows;
};

/// Of the slowest rank.
template <class Work>
double microsecondsOf(const Communicator& comm, Work work) {
  meet(comm);
  const auto start = std::chrono::steady_clock::now();
  work();
  comm.synchronize();
  double elapsed = std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count();
  comm.allReduce(&elapsed, &elapsed, 1, hetcclMax);
  comm.synchronize();
  return elapsed;
}

Routing routingFor(const MoeOptions& options, int ranks) {
  if (options.routing == "uniform" || options.routing == "skewed")
    return drawRouting(ranks, options.tokens, options.experts, options.topK, options.routing == "skewed");
  Routing routing = readRouting(options.routing, options.experts);
  if (routing.choices.size() == static_cast<size_t>(ranks)) return routing;
  throw std::invalid_argument(
      fmt::format("{} has {} ranks, but the job has {}", options.routing, routing.choices.size(), ranks));
}

auto createMoe(const Communicator& comm, const MoeOptions& options, const Routing& routing, int experts) {
  hetcclMoeConfig_t config{sizeof config, experts, routing.topK, 2 * options.hidden, 0, options.capacity, 0};
  for (int rank = 0; rank < comm.size() && options.capacity > 0; ++rank)
    config.maxTokens = std::max({config.maxTokens, routing.tokens(rank), size_t{1}});
  hetcclMoe_t moe = nullptr;
  comm.check(hetcclMoeCreate(&moe, &config, comm.get()));
  return std::unique_ptr<hetcclMoe, decltype(&hetcclMoeDestroy)>(moe, hetcclMoeDestroy);
}

struct MoeFigures {
  std::array<std::vector<double>, 3> times;  ///< Of the route, the dispatch and the combine.
  std::array<uint64_t, 3> totals{};          ///< Tokens, crossings and wrong values.

  double median(size_t phase) {
    std::ranges::sort(times[phase]);
    return percentile(times[phase], 50);
  }

  void print(bool json) {
    const auto text = json ? R"({{"version": 1, "route_us": {:.1f}, "dispatch_us": {:.1f}, "combine_us": {:.1f}, )"
                             R"("tokens": {}, "crossings": {}, "wrong": {}}})"
                           : "route {:.1f} us, dispatch {:.1f} us, combine {:.1f} us\n"
                             "{} tokens, {} crossings between hosts, {} wrong values";
    fmt::print("{}\n",
               fmt::format(fmt::runtime(text), median(0), median(1), median(2), totals[0], totals[1], totals[2]));
    std::fflush(stdout);
  }
};

}  // namespace

bool runMoeAsRank(const MoeOptions& options) {
  if (options.fp8 && options.hidden % 128 != 0)
    throw std::invalid_argument("--fp8 needs a multiple of 128 as --hidden");
  const auto comm = Communicator::fromEnvironment();
  const Routing routing = routingFor(options, comm.size());
  const MoeProblem problem(options, routing, comm.rank());
  const size_t tokens = routing.tokens(comm.rank());
  const auto moe = createMoe(comm, options, routing, problem.experts);

  std::vector<Cargo> cargoes;  // A dispatch moves only bytes, so these stand for 8-bit values and their scales too.
  cargoes.emplace_back(comm, problem, options.fp8 ? options.hidden / 2 : options.hidden);
  if (options.fp8) cargoes.emplace_back(comm, problem, options.hidden / 64);
  const Resident choices(comm, routing.choices[comm.rank()]);
  const Resident weights(comm, problem.weights);
  const Resident results(comm, problem.rows(options.hidden));
  const Halves expected = problem.tokens(options.hidden, true);
  const Resident combined(comm, Halves(expected.size()));

  MoeFigures figures;
  for (int iteration = -1; iteration < options.iterations; ++iteration) {
    hetcclMoeRoute_t route = nullptr;
    const auto time = [&](size_t phase, const auto& work) {
      const double elapsed = microsecondsOf(comm, work);
      if (iteration >= 0) figures.times[phase].push_back(elapsed);
    };
    time(0, [&] {
      comm.check(
          hetcclMoeRouteCreate(&route, choices.buffer.data(), weights.buffer.data(), tokens, moe.get(), nullptr));
    });
    const std::unique_ptr<hetcclMoeRoute, decltype(&hetcclMoeRouteDestroy)> owner(route, hetcclMoeRouteDestroy);
    time(1, [&] {
      for (const Cargo& cargo : cargoes)
        comm.check(
            hetcclMoeDispatch(cargo.tokens.buffer.data(), cargo.rows.buffer.data(), cargo.rowBytes, route, nullptr));
    });
    time(2, [&] {
      comm.check(hetcclMoeCombine(results.buffer.data(), combined.buffer.data(), options.hidden, hetcclBfloat16, 1,
                                  route, nullptr));
    });
    hetcclMoeRouteInfo_t info{};
    comm.check(hetcclMoeRouteInfo(route, &info));
    figures.totals = {tokens, info.crossings, figures.totals[2] + combined.takeWrong(expected)};
    for (const Cargo& cargo : cargoes) figures.totals[2] += cargo.rows.takeWrong(cargo.expected);
  }
  comm.allReduce(figures.totals.data(), figures.totals.data(), figures.totals.size());
  comm.synchronize();
  if (comm.rank() == 0) figures.print(options.json);
  meet(comm);
  return figures.totals[2] == 0;
}

}  // namespace hetccl::bench
