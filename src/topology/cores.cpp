#include "topology/cores.hpp"

#include <sched.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace hetccl {
namespace {

/// In cores, from the files of either version of control groups. 0 if the group has none.
double quotaOf(const std::string& folder) {
  auto parts = splitAt(readKernelFile(folder + "/cpu.max"), " ");
  if (parts.empty()) {
    parts = {readKernelFile(folder + "/cpu.cfs_quota_us"), readKernelFile(folder + "/cpu.cfs_period_us")};
  }
  const double time = parseNumber<double>(parts.front()).value_or(0);
  const double period = parseNumber<double>(parts.back()).value_or(0);
  return time > 0 && period > 0 ? time / period : 0;
}

}  // namespace

std::vector<uint16_t> allowedCores() {
  std::array<cpu_set_t, 8> mask{};  // As many cores as Linux can have.
  std::vector<uint16_t> cores;
  if (::sched_getaffinity(0, sizeof mask, mask.data()) != 0) return cores;
  for (size_t core = 0; core < 8 * sizeof mask; ++core) {
    if (CPU_ISSET_S(core, sizeof mask, mask.data())) cores.push_back(core);
  }
  return cores;
}

CoreShare CoreShare::ofThisThread() {
  CoreShare share{allowedCores()};
  for (const std::string& line : splitAt(readKernelFile("/proc/self/cgroup"), "\n")) {
    const size_t first = line.find(':');  // ID:CONTROLLERS:PATH
    const size_t second = line.find(':', first + 1);
    const auto controllers = splitAt(line.substr(first + 1, second - first - 1), ",");
    if (!controllers.empty() && std::find(controllers.begin(), controllers.end(), "cpu") == controllers.end()) continue;
    const std::string root = controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu";
    for (std::string group = line.substr(second + 1);; group.erase(group.rfind('/'))) {
      if (const double quota = quotaOf(root + group); quota > 0 && (share.quota == 0 || quota < share.quota)) {
        share.quota = quota;
        share.group = group;
      }
      if (!group.starts_with('/')) break;
    }
  }
  return share;
}

void CorePool::add(const CoreShare& share) {
  ++ranks_;
  for (const size_t core : share.allowed) {
    allowed_.resize(std::max(allowed_.size(), core + 1));
    allowed_[core] = true;
  }
  limited_ &= share.quota > 0;
  quotas_[share.group] = share.quota;
}

int CorePool::cores() const {
  const auto allowed = static_cast<int>(std::count(allowed_.begin(), allowed_.end(), true));
  double quota = 0;
  for (const auto& [group, cores] : quotas_) quota += cores;
  return limited_ && quota < allowed ? std::max(1, static_cast<int>(quota)) : allowed;
}

}  // namespace hetccl
