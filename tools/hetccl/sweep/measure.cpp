#include "sweep/measure.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <thread>

#include "bench/workload.hpp"
#include "common/ranks.hpp"

namespace hetccl::sweep {
namespace {

using Steady = std::chrono::steady_clock;

template <class Values>
Values combined(const Communicator& world, Values values, hetcclRedOp_t op) {
  world.allReduce(values.data(), values.data(), values.size(), op);
  world.synchronize();
  return values;
}

/// The options with room for this rank's buffers.
bench::Options withRoom(bench::Options options, const checking::Part& part) {
  options.sizes = {std::max(part.inputCount, part.outputCount) * sizeOf(part.call.type)};
  return options;
}

/// Ranks meet on another communicator than the measured one, whose counters then see only the all-to-all.
double timeOneCall(const Communicator& world, const bench::Workload& work, Seconds delay) {
  meet(world);
  const auto start = Steady::now();
  std::this_thread::sleep_for(delay);
  work.issue();
  work.finish();
  const Seconds taken = Steady::now() - start;
  meet(world);  // Checking would take cores from ranks that are still at work.
  return taken.count();
}

}  // namespace

Measurement measure(const Communicator& world, const bench::Options& options, const Scenario& scenario,
                    const Contender& contender) {
  const std::string schedule = toString(contender.schedule);
  const Communicator comm = world.split(
      0, world.rank(), {{"HETCCL_ALLTOALL", schedule.c_str()}, {"HETCCL_PACING", contender.pacing ? "on" : "off"}});
  bench::Workspace space(comm, withRoom(options, {scenario.call, comm.rank(), comm.size()}));
  bench::Workload work(space, scenario.call, /*inPlace=*/false);
  const Seconds delay = comm.rank() == comm.size() - 1 ? scenario.delay : Seconds{};

  work.load(0);
  double warm = 1;
  for (int call = 0; call < options.warmUps; ++call) warm = timeOneCall(world, work, delay);
  const double fitting = std::clamp(0.01 / combined(world, std::array{warm}, hetcclMax)[0], 20.0, 200.0);
  std::vector<double> times(options.iterations > 0 ? options.iterations : static_cast<size_t>(fitting));

  const auto before = nlohmann::json::parse(reportOf(comm, "counters"));
  double wrong = 0;
  for (size_t call = 0; call < times.size(); ++call) {
    if (options.checks > 0) work.load(call + 1);
    times[call] = timeOneCall(world, work, delay);
    if (options.checks > 0) wrong += static_cast<double>(work.countWrong());
  }
  const auto after = nlohmann::json::parse(reportOf(comm, "counters"));
  const auto peak = [&](const char* name) { return after.at(name).get<double>(); };
  const auto perCall = [&](const char* name) {
    return (peak(name) - before.at(name).get<double>()) / static_cast<double>(times.size());
  };

  times = combined(world, times, hetcclMax);
  std::ranges::sort(times);
  const auto timeAt = [&](size_t percent) { return Seconds(percentile(times, percent)); };
  const auto [fanIn, staged, granted, wait] =
      combined(world,
               std::array{std::max(peak("peakFanIn"), peak("peakNetworkSenders")), peak("peakStagedBytes"),
                          peak("peakGrantedBytes"), perCall("creditWaitSeconds")},
               hetcclMax);
  const auto [resent, allWrong] = combined(world, std::array{perCall("retransmissions"), wrong}, hetcclSum);
  return {times.size(), timeAt(50), timeAt(95),    timeAt(99), fanIn,
          staged,       granted,    Seconds(wait), resent,     std::max(wrong, allWrong)};
}

}  // namespace hetccl::sweep
