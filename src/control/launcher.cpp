#include "control/launcher.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "base/text.hpp"

namespace hetccl::control {
namespace {

using Variables = std::vector<const char*>;

struct Convention {
  const char* name;
  const char* rank;
  Variables size;
  const char* localSize;  ///< The ranks on this machine.
  Variables job;
};

/// Where one process has set the variables of several, the first counts.
std::vector<Convention> conventions() {
  return {
      {"hetccl run", rankVariable, {sizeVariable}, sizeVariable, {"MASTER_PORT"}},
      {"torchrun", "RANK", {"WORLD_SIZE"}, "LOCAL_WORLD_SIZE", {"MASTER_PORT", "TORCHELASTIC_RUN_ID"}},
      {"Open MPI",
       "OMPI_COMM_WORLD_RANK",
       {"OMPI_COMM_WORLD_SIZE"},
       "OMPI_COMM_WORLD_LOCAL_SIZE",
       {"PMIX_NAMESPACE", "OMPI_MCA_orte_precondition_transports"}},
      {"mpirun", "PMI_RANK", {"PMI_SIZE"}, "MPI_LOCALNRANKS", {"PMI_JOBID"}},
      {"srun", "SLURM_PROCID", {"SLURM_STEP_NUM_TASKS", "SLURM_NTASKS"}, "", {"SLURM_JOB_ID", "SLURM_STEP_ID"}},
  };
}

/// Null if none is set.
const char* firstSet(const Variables& names) {
  const auto found =
      std::find_if(names.begin(), names.end(), [](const char* name) { return !environmentValue(name).empty(); });
  return found == names.end() ? nullptr : *found;
}

int numberIn(const char* variable, int least, int most) {
  const std::string text = environmentValue(variable);
  const auto number = parseNumber<int>(text);
  if (number && *number >= least && *number <= most) return *number;
  throw Error(hetcclInvalidArgument, "{}: '{}' is not a whole number from {} to {}", variable, text, least, most);
}

void locate(Launcher& launcher, const Convention& convention) {
  launcher.firstHost = lowerCase(environmentValue("MASTER_ADDR"));
  const char* nodes = firstSet({"SLURM_STEP_NUM_NODES", "SLURM_NNODES"});
  const bool bySlurm = environmentValue("SLURM_PROCID") == std::to_string(launcher.rank) && nodes;
  if (firstSet({convention.localSize})) {
    launcher.oneMachine = numberIn(convention.localSize, 1, maxRanks) >= launcher.size;
  } else if (bySlurm) {
    launcher.oneMachine = numberIn(nodes, 1, maxRanks) == 1;
    if (launcher.firstHost.empty()) launcher.firstHost = firstSlurmHost(environmentValue("SLURM_STEP_NODELIST"));
  } else {
    launcher.oneMachine = launcher.size == 1 || launcher.firstHost.empty() || namesLoopback(launcher.firstHost);
  }
}

/// This process and those of its ancestors that were started with our values of the variables, and then the first
/// process that was not: the one that set them.
std::vector<pid_t> lineage(const Variables& variables) {
  std::vector<pid_t> processes{::getpid()};
  while (true) {
    const std::string environment = '\0' + readKernelFile(fmt::format("/proc/{}/environ", processes.back()));
    for (const char* variable : variables) {
      const std::string entry = '\0' + fmt::format("{}={}", variable, environmentValue(variable)) + '\0';
      if (environment.find(entry) == std::string::npos) return processes;
    }
    processes.push_back(parentProcess(processes.back()));
  }
}

Launcher readLauncher(const Convention& convention, pid_t process) {
  Launcher launcher{convention.name, process};
  launcher.size = numberIn(firstSet(convention.size), 1, maxRanks);
  launcher.rank = numberIn(convention.rank, 0, launcher.size - 1);
  locate(launcher, convention);
  for (const char* variable : convention.job) {
    if (const std::string value = environmentValue(variable); !value.empty()) launcher.job += value + '\n';
  }
  return launcher;
}

}  // namespace

pid_t parentProcess(pid_t process) {
  const std::string status = readKernelFile(fmt::format("/proc/{}/stat", process));  // PID (NAME) STATE PARENT ...
  const auto fields = splitAt(status.substr(status.rfind(')') + 1), " ");
  return fields.size() < 2 ? 0 : parseNumber<pid_t>(fields[1]).value_or(0);
}

std::string Launcher::localJob() const {
  if (!job.empty()) return job + environmentValue("TORCHELASTIC_RESTART_COUNT");
  return std::to_string(process);
}

std::optional<Launcher> findLauncher() {
  std::optional<Convention> innermost;
  std::vector<pid_t> shortest;
  for (const Convention& convention : conventions()) {
    const char* size = firstSet(convention.size);
    if (!size || !firstSet({convention.rank})) continue;
    if (auto processes = lineage({convention.rank, size}); !innermost || processes.size() < shortest.size()) {
      innermost = convention;
      shortest = std::move(processes);
    }
  }
  if (!innermost) return std::nullopt;
  // A process that has set the variables for itself has its parent in common with the other ranks.
  return readLauncher(*innermost, shortest.size() > 1 ? shortest.back() : ::getppid());
}

Address parseRoot(std::string_view text) {
  std::string_view host = text;
  uint16_t port = 0;
  const size_t colon = text.rfind(':');
  const bool hasPort = colon != std::string_view::npos && (colon == text.find(':') || text[colon - 1] == ']');
  if (hasPort) {
    host = trim(text.substr(0, colon));
    port = parseNumber<uint16_t>(text.substr(colon + 1)).value_or(0);
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  if ((hasPort && port == 0) || host.empty() || host.find_first_of("/[] ") != std::string_view::npos) {
    throw Error(hetcclInvalidArgument, "HETCCL_ROOT: '{}' is not HOST, HOST:PORT or [IPV6]:PORT", text);
  }
  return {lowerCase(host), port};
}

bool namesLoopback(const std::string& host) {
  return host == "localhost" || host == "::1" ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == std::string::npos);
}

std::string firstSlurmHost(std::string_view list) {
  std::string host;
  while (!list.empty() && list.front() != ',') {
    const bool range = list.front() == '[';
    host += range ? list.substr(1, list.find_first_of("-,]") - 1) : list.substr(0, 1);
    list.remove_prefix(range ? std::min(list.find(']'), list.size() - 1) + 1 : 1);
  }
  return host;
}

}  // namespace hetccl::control
