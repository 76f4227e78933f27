// A machine's speed drifts within seconds, so contenders take turns in short batches.
#pragma once

#include <functional>
#include <hetccl/hetccl.hpp>
#include <span>
#include <string>
#include <vector>

namespace hetccl::contest {

/// One way to do a cell's call. Every rank has the same ones, in the same order.
struct Contender {
  std::string name;
  std::function<void(int)> run;  ///< So many calls, to their end.
  /// A barrier, by default the referee's. A rank that waited in another library's way might keep a core from one that
  /// is still at work.
  std::function<void()> meet;
  /// Takes over the cell's input and spoilt output. Empty if there is no result to check.
  std::function<void()> load;
  std::function<void()> unload;  ///< Puts the result in the cell's output.

  int calls = 1;              ///< In one batch.
  std::vector<double> times;  ///< Of each batch: the slowest rank's microseconds for one call.
};

struct Schedule {
  double batchMicroseconds;  ///< Long enough that reading the clock and leaving the barrier do not count.
  double seconds;            ///< For all rounds of a cell.
};

class Turns {
public:
  Turns(const Communicator& referee, Schedule schedule) : referee_(referee), schedule_(schedule) {}

  /// Sets how many calls make a batch, and returns the time of one.
  double sizeBatch(Contender& contender) const;
  /// Adds the same number of times to each.
  void take(std::span<Contender> contenders) const;

private:
  double timeBatch(const Contender& contender) const;
  double largest(double mine) const;

  const Communicator& referee_;
  Schedule schedule_;
};

}  // namespace hetccl::contest
