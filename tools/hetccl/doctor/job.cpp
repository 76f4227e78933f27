#include <fmt/core.h>

#include <hetccl/hetccl.hpp>
#include <nlohmann/json.hpp>
#include <numeric>

#include "common/files.hpp"
#include "common/ranks.hpp"
#include "doctor/doctor.hpp"

namespace hetccl {
namespace {

/// This rank's device, and its paths. Peers that follow each other and have the same path share a line.
std::string describePaths(const Communicator& comm) {
  std::string text = fmt::format("rank {} ({})\n", comm.rank(), comm.device());
  const auto paths = nlohmann::json::parse(reportOf(comm, "paths"));
  for (auto first = paths.begin(), last = first; first != paths.end(); first = ++last) {
    const auto continues = [&](const auto& next) {
      return next["path"] == (*last)["path"] && next["peer"] == (*last)["peer"].template get<int>() + 1;
    };
    while (last + 1 != paths.end() && continues(last[1])) ++last;
    text += fmt::format("  to {}{}: {}\n", (*first)["peer"].dump(), first == last ? "" : "-" + (*last)["peer"].dump(),
                        (*first)["path"].get<std::string>());
  }
  return text;
}

std::string concatenate(const Communicator& comm, const std::string& mine) {
  const size_t size = mine.size();
  std::vector<size_t> sizes(comm.size());
  comm.allGather(&size, sizes.data(), 1);
  comm.synchronize();
  std::string all(std::reduce(sizes.begin(), sizes.end()), '\0');
  comm.check(hetcclAllGatherv(mine.data(), all.data(), sizes.data(), hetcclChar, comm.get(), nullptr));
  comm.synchronize();
  return all;
}

}  // namespace

void examineJob(const std::string& topologyFile) {
  const auto comm = Communicator::fromEnvironment();
  // Connections are made on first use, so only a message between every pair shows that all can be.
  const std::vector<int> sent(comm.size(), comm.rank());
  std::vector<int> received(comm.size(), -1);
  {
    const Group group;
    for (int peer = 0; peer < comm.size(); ++peer) {
      comm.send(&sent[peer], 1, peer);
      comm.recv(&received[peer], 1, peer);
    }
  }
  comm.synchronize();
  for (int peer = 0; peer < comm.size(); ++peer) {
    if (received[peer] != peer) throw std::runtime_error(fmt::format("rank {}'s message arrived wrong", peer));
  }

  const std::string paths = concatenate(comm, describePaths(comm));
  if (comm.rank() != 0) return;
  fmt::print("{}Each of the {} ranks reached every other.\n", paths, comm.size());
  if (!topologyFile.empty()) writeFile(topologyFile, reportOf(comm, "topology"));
}

}  // namespace hetccl
