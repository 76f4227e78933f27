#include "turns.hpp"

#include <algorithm>
#include <chrono>

namespace hetccl::contest {
namespace {

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

}  // namespace

double Turns::sizeBatch(Contender& contender) const {
  double time = 0;
  for (int attempt = 0; attempt < 3; ++attempt) {
    time = timeBatch(contender);
    contender.calls = static_cast<int>(std::clamp(schedule_.batchMicroseconds / time, 1.0, 100'000.0));
    if (time > 10 * schedule_.batchMicroseconds) break;
  }
  return time;
}

void Turns::take(std::span<Contender> contenders) const {
  constexpr int leastRounds = 5;
  const double end = now() + schedule_.seconds;
  for (int round = 0; round < leastRounds || largest(end - now()) > 0; ++round) {
    for (size_t turn = 0; turn < contenders.size(); ++turn) {
      Contender& contender = contenders[round % 2 ? contenders.size() - 1 - turn : turn];
      contender.times.push_back(timeBatch(contender));
    }
  }
}

double Turns::timeBatch(const Contender& contender) const {
  const auto meet = [&] { contender.meet ? contender.meet() : referee_.barrier(); };
  if (contender.calls > 1) contender.run(1);  // The last contender's turn has cooled its caches.
  meet();
  const double start = now();
  contender.run(contender.calls);
  const double seconds = now() - start;
  meet();
  return largest(seconds) / contender.calls * 1e6;
}

double Turns::largest(double mine) const {
  referee_.allReduce(&mine, &mine, 1, hetcclMax);
  return mine;
}

}  // namespace hetccl::contest
