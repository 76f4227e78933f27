#include "run/setup.hpp"

#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <filesystem>
#include <tuple>

#include "base/error.hpp"
#include "base/text.hpp"
#include "base/values.hpp"
#include "common/files.hpp"
#include "control/secret.hpp"
#include "control/socket.hpp"
#include "topology/cores.hpp"

namespace hetccl {
namespace {

Descriptor reservePort() {
  Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
  const sockaddr_in anywhere{.sin_family = AF_INET};
  const int on = 1;
  if (!socket || ::bind(socket.get(), reinterpret_cast<const sockaddr*>(&anywhere), sizeof anywhere) != 0 ||
      ::setsockopt(socket.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0) {
    throw systemError("reserving a port");
  }
  return socket;
}

/// Package by package, with the hardware threads of one core side by side, so that a rank's share is compact.
std::vector<uint16_t> coresInOrder() {
  std::vector<std::tuple<int, int, uint16_t>> places;
  for (const uint16_t core : allowedCores()) {
    const auto read = [&](const char* name) {
      const std::string path = fmt::format("/sys/devices/system/cpu/cpu{}/topology/{}", core, name);
      return parseNumber<int>(readKernelFile(path)).value_or(0);
    };
    places.emplace_back(read("physical_package_id"), read("core_id"), core);
  }
  std::sort(places.begin(), places.end());
  std::vector<uint16_t> cores(places.size());
  std::transform(places.begin(), places.end(), cores.begin(), [](const auto& place) { return std::get<2>(place); });
  return cores;
}

/// Our stand-in for the library that a program on this device was built for.
std::string ncclStandIn(const std::string& device) {
  namespace fs = std::filesystem;
  const bool amd = device.empty() ? fs::exists("/dev/kfd") && !fs::exists("/dev/nvidiactl") : device.starts_with("hip");
  std::string path = libraryPath().parent_path() / "hetccl/nccl" / (amd ? "librccl.so.1" : "libnccl.so.2");
  if (!fs::exists(path)) throw Error(hetcclInvalidUsage, "--nccl: {} is missing", path);
  if (path.find_first_of(" :") != std::string::npos) {
    throw Error(hetcclInvalidUsage, "--nccl: LD_PRELOAD cannot hold '{}', since it has a space or a colon", path);
  }
  return path;
}

void checkRunOptions(const RunOptions& options) {
  if (options.command.empty()) throw Error(hetcclInvalidArgument, "name a program: hetccl run -n N -- PROGRAM");
  if (options.command.front().starts_with('-')) {
    throw Error(hetcclInvalidArgument, "{} is not an option of hetccl run", options.command.front());
  }
  if (options.ranks < 1 || options.ranks > maxLocalRanks) {
    throw Error(hetcclInvalidArgument, "{} ranks are not from 1 to {}", options.ranks, maxLocalRanks);
  }
  if (std::ssize(options.devices) > options.ranks) {
    throw Error(hetcclInvalidArgument, "--devices names {} devices, but there are only {} ranks",
                options.devices.size(), options.ranks);
  }
}

}  // namespace

JobSetup setUpJob(const RunOptions& options) {
  checkRunOptions(options);
  JobSetup job{.masterPort = reservePort()};
  const std::string size = std::to_string(options.ranks);
  RankSetup common{{{sizeVariable, size},
                    {"HETCCL_TOKEN", control::toHex(control::randomSecret())},
                    {"WORLD_SIZE", size},
                    {"LOCAL_WORLD_SIZE", size},
                    {"MASTER_ADDR", "127.0.0.1"},
                    {"MASTER_PORT", std::to_string(control::localAddress(job.masterPort).port)}}};
  if (options.label) common.environment["PYTHONUNBUFFERED"] = "1";  // Python would hold back what goes to a pipe.
  const std::vector<uint16_t> cores = options.bind ? coresInOrder() : std::vector<uint16_t>();
  const size_t share = cores.size() / options.ranks;
  // PoCL starts a thread for each core of the machine, and wakes them all for each command.
  if (share > 0 && environmentValue("POCL_MAX_PTHREAD_COUNT").empty()) {
    common.environment["POCL_MAX_PTHREAD_COUNT"] = std::to_string(share);
  }

  for (int rank = 0; rank < options.ranks; ++rank) {
    RankSetup& setup = job.ranks.emplace_back(common);
    for (const char* name : {rankVariable, "RANK", "LOCAL_RANK"}) setup.environment[name] = std::to_string(rank);
    setup.cores.assign(cores.begin() + rank * share, cores.begin() + (rank + 1) * share);
    std::string device;
    if (!options.devices.empty()) {
      device = values::DeviceName::parse(options.devices[rank % options.devices.size()]);
      setup.environment["HETCCL_DEVICE"] = device;
    }
    if (options.nccl) {
      const std::string library = ncclStandIn(device);
      setup.environment["LD_PRELOAD"] = trim(library + " " + environmentValue("LD_PRELOAD"));
      setup.environment["VLLM_NCCL_SO_PATH"] = library;
    }
  }
  return job;
}

}  // namespace hetccl
