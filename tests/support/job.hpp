#pragma once

#include <functional>
#include <hetccl/hetccl.hpp>
#include <map>
#include <string>
#include <vector>

#include "support/process.hpp"

namespace hetccl::test {

/// Ranks for a test. An exception that leaves a rank fails the test.
class Job {
public:
  using Settings = std::map<std::string, std::string>;
  using Body = std::function<void(Communicator&)>;

  /// `layout` has a word DEVICE[/CLUSTER][@HOST] for each rank, such as "host host/b opencl@far". Unless the settings
  /// say otherwise, the staging budget is so small that small inputs reach the pipelined code.
  explicit Job(const std::string& layout, const Settings& settings = {});
  /// So many host ranks.
  explicit Job(int ranks, const Settings& settings = {});

  int size() const { return static_cast<int>(ranks_.size()); }
  Settings& settingsOf(int rank) { return ranks_.at(rank); }
  Communicator join(const hetcclUniqueId& id, int rank) const;

  void onThreads(const Body& body) const;

  /// Each process runs the current test again, skips its earlier calls of this kind, and ends with this one.
  void onProcesses(const Body& body) const;
  /// The same for ranks that may die. Judge the result only if it is not empty: it is empty in a skipped call.
  std::vector<Finished> tryOnProcesses(const Body& body) const;

private:
  void runRank(const hetcclUniqueId& id, int rank, const Body& body) const;

  std::string description_;
  std::vector<Settings> ranks_;
};

/// Runs the function on so many threads at once.
void inParallel(int threads, const std::function<void(int)>& function);

/// Why no communicator can be made on the device, or nothing if one can.
std::string whyUnavailable(const std::string& device);

}  // namespace hetccl::test
