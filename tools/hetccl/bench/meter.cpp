#include "bench/meter.hpp"

#include <algorithm>
#include <chrono>

#include "common/ranks.hpp"

namespace hetccl::bench {
namespace {

double microseconds() {
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

/// In some constant unit. Reading the system's clock would add a fifth to the shortest calls.
uint64_t ticks() {
#ifdef __x86_64__
  return __builtin_ia32_rdtsc();
#else
  return std::chrono::steady_clock::now().time_since_epoch().count();
#endif
}

}  // namespace

Result Meter::measure(const checking::Call& call) {
  const double legs = call.kind == checking::Kind::pingPong ? 2 : 1;
  Result result{.call = call};

  Workload apart(space_, call, false);
  warmUp(apart);
  result.iterations = chooseIterations(apart);
  result.outOfPlace.mean = timeTogether(apart, result.iterations) / legs;
  const auto [median, p95, p99] = timeEach(apart, result.iterations);
  result.percentiles = {median / legs, p95 / legs, p99 / legs};
  result.outOfPlace.wrong = countWrong(apart, true);

  if (checking::infoOf(call.kind).inPlace) {
    Workload inPlace(space_, call, true);
    warmUp(inPlace);
    // Repeated calls reduce their own results, so only fresh ones can be checked.
    result.inPlace = {timeTogether(inPlace, result.iterations), countWrong(inPlace, false)};
  }
  return result;
}

void Meter::warmUp(Workload& work) {
  work.load(++seed_);
  for (int call = 0; call < options_.warmUps; ++call) work.issue();
  work.finish();
}

int Meter::chooseIterations(Workload& work) const {
  if (options_.iterations > 0) return options_.iterations;
  return static_cast<int>(std::clamp(10'000 / timeTogether(work, 3), 20.0, 20'000.0));
}

double Meter::timeTogether(Workload& work, int iterations) const {
  work.meet();
  const double start = microseconds();
  for (int call = 0; call < iterations; ++call) work.issue();
  work.finish();
  double mean = (microseconds() - start) / iterations;
  combine(&mean, 1, hetcclMax);
  return mean;
}

Percentiles Meter::timeEach(Workload& work, int iterations) const {
  std::vector<uint64_t> stamps(iterations + 1);
  const double start = microseconds();
  const uint64_t startTicks = ticks();
  work.meet();
  stamps[0] = ticks();
  for (int call = 1; call <= iterations; ++call) {
    work.issue();
    work.finish();
    stamps[call] = ticks();
  }
  const double tick = (microseconds() - start) / static_cast<double>(ticks() - startTicks);

  std::vector<double> times(iterations);
  for (int call = 0; call < iterations; ++call) times[call] = tick * (stamps[call + 1] - stamps[call]);
  combine(times.data(), times.size(), hetcclMax);
  std::sort(times.begin(), times.end());
  return {percentile(times, 50), percentile(times, 95), percentile(times, 99)};
}

std::optional<uint64_t> Meter::countWrong(Workload& work, bool lastResultToo) {
  if (options_.checks == 0) return std::nullopt;
  uint64_t wrong = lastResultToo ? work.countWrong() : 0;
  for (int round = 0; round < options_.checks; ++round) {
    work.load(++seed_);
    work.issue();
    wrong += work.countWrong();
  }
  // The verdict must not depend on the reduction that it judges.
  const uint64_t mine = wrong;
  combine(&wrong, 1, hetcclSum);
  return std::max(wrong, mine);
}

template <class T>
void Meter::combine(T* values, size_t count, hetcclRedOp_t op) const {
  hetcclStream_t stream = space_.stream ? space_.stream->get() : nullptr;
  space_.comm.allReduce(values, values, count, op, stream);
  space_.comm.synchronize(stream);
}

}  // namespace hetccl::bench
