#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace hetccl {

/// Where and how much one rank may compute.
struct CoreShare {
  std::vector<uint16_t> allowed;  ///< The calling thread's affinity.
  std::string group;              ///< The control group that has the quota.
  double quota = 0;               ///< In cores. 0: none.

  static CoreShare ofThisThread();
  void fields(auto& visit) { visit(allowed, group, quota); }
};

/// The cores of several ranks of one machine, taken together.
class CorePool {
public:
  void add(const CoreShare& share);
  int cores() const;
  int ranks() const { return ranks_; }

private:
  std::vector<bool> allowed_;
  std::map<std::string, double> quotas_;  ///< By group.
  bool limited_ = true;
  int ranks_ = 0;
};

/// The cores that the calling thread may run on, in order.
std::vector<uint16_t> allowedCores();

}  // namespace hetccl
