#include <algorithm>
#include <tuple>

#include "api/boundary.hpp"
#include "base/wire.hpp"
#include "control/invitation.hpp"
#include "runtime/report.hpp"

namespace hetccl {
namespace {

void checkConfig(const hetcclConfig_t* config) {
  if (config == nullptr) return;
  if (config->size < sizeof(hetcclConfig_t))
    throw Error(hetcclInvalidArgument, "config lacks HETCCL_CONFIG_INITIALIZER");
  if (config->settingCount > 0) required(config->settings, "config->settings");
}

Settings configured(Settings settings, const hetcclConfig_t* config) {
  for (size_t i = 0; config != nullptr && i < config->settingCount; ++i) {
    settings.set(required(config->settings[i].name, "a setting's name"),
                 required(config->settings[i].value, "a setting's value"));
  }
  setLogLevel(settings.logLevel);
  return settings;
}

/// The device is chosen now, by what this thread uses, even if a group puts off the rest.
void join(hetcclComm_t* comm, const Launch& place, const hetcclConfig_t* config) {
  Settings settings;
  std::shared_ptr<Device> device;
  try {
    settings = Settings::fromEnvironment();
    settings = configured(settings, config);
    device = Device::open(settings);
  } catch (const Error& cause) {
    Control::decline(place.id, place.rank, place.size, settings, cause);
  }
  Group::ofThisThread().addCreation([=] {
    const auto meet = [&](Failure& failure) {
      return std::make_unique<Control>(place.id, place.rank, place.size, device->name(), settings, failure);
    };
    *comm = new hetcclComm{Communicator::create(meet, device, settings)};
  });
}

hetcclComm_t derive(Communicator& parent, const std::vector<Rank>& members, const Settings& settings) {
  const auto meet = [&](Failure& failure) {
    return std::make_unique<Control>(parent.control(), members, settings, failure);
  };
  const bool sameDevice = settings.device == parent.settings().device && settings.gates == parent.settings().gates;
  const Ancestry ancestry{&parent.job().topology(), members, sameDevice ? parent.defaultStream() : nullptr};
  return new hetcclComm{
      Communicator::create(meet, sameDevice ? parent.device() : Device::open(settings), settings, ancestry)};
}

Settings inherited(const Communicator& parent, const hetcclConfig_t* config) {
  checkConfig(config);
  return configured(parent.settings(), config);
}

std::vector<Rank> membersOfColor(Control& control, int color, int key) {
  std::vector<std::pair<int, Rank>> keyed;
  Rank rank = 0;
  for (const std::string& bytes : control.allGather(wire::encode(color, key))) {
    wire::Reader reader(bytes);
    if (reader.next<int>() == color) keyed.emplace_back(reader.next<int>(), rank);
    ++rank;
  }
  std::ranges::sort(keyed);
  std::vector<Rank> members(keyed.size());
  std::ranges::transform(keyed, members.begin(), &std::pair<int, Rank>::second);
  return members;
}

hetcclResult_t initRank(const char* function, hetcclComm_t* comm, int nranks, const hetcclUniqueId& id, int rank,
                        const hetcclConfig_t* config) {
  return guarded(function, [&] {
    *required(comm, "comm") = nullptr;
    within(nranks, 1, maxRanks, "nranks");
    checkConfig(config);
    join(comm, {id, within(rank, 0, nranks - 1, "rank"), nranks}, config);
  });
}

}  // namespace
}  // namespace hetccl

using namespace hetccl;

hetcclResult_t hetcclGetUniqueId(hetcclUniqueId* uniqueId) {
  return guarded(__func__, [&] {
    required(uniqueId, "uniqueId");
    *uniqueId = makeUniqueId(Settings::fromEnvironment());
  });
}

hetcclResult_t hetcclCommInitRank(hetcclComm_t* comm, int nranks, hetcclUniqueId commId, int rank) {
  return initRank(__func__, comm, nranks, commId, rank, nullptr);
}

hetcclResult_t hetcclCommInitRankConfig(hetcclComm_t* comm, int nranks, hetcclUniqueId commId, int rank,
                                        const hetcclConfig_t* config) {
  return initRank(__func__, comm, nranks, commId, rank, config);
}

hetcclResult_t hetcclCommInitFromEnv(hetcclComm_t* comm) {
  return guarded(__func__, [&] {
    *required(comm, "comm") = nullptr;
    join(comm, launchFromEnvironment(Settings::fromEnvironment()), nullptr);
  });
}

hetcclResult_t hetcclCommSplit(hetcclComm_t comm, int color, int key, hetcclComm_t* newcomm,
                               const hetcclConfig_t* config) {
  return guarded(__func__, [&] {
    Communicator& parent = communicatorOf(comm);
    *required(newcomm, "newcomm") = nullptr;
    within(color, HETCCL_SPLIT_NOCOLOR, std::numeric_limits<int>::max(), "color");
    Group::ofThisThread().addCreation([=, &parent, settings = inherited(parent, config)] {
      const std::vector<Rank> members = membersOfColor(parent.control(), color, key);
      if (color != HETCCL_SPLIT_NOCOLOR) *newcomm = derive(parent, members, settings);
    });
  });
}

hetcclResult_t hetcclCommShrink(hetcclComm_t comm, const int* excludeRanksList, int excludeRanksCount,
                                hetcclComm_t* newcomm, const hetcclConfig_t* config, int shrinkFlags) {
  return guarded(__func__, [&] {
    Communicator& parent = communicatorOf(comm);
    *required(newcomm, "newcomm") = nullptr;
    within(shrinkFlags, HETCCL_SHRINK_DEFAULT, HETCCL_SHRINK_ABORT, "shrinkFlags");
    if (within(excludeRanksCount, 0, parent.size(), "excludeRanksCount") > 0)
      required(excludeRanksList, "excludeRanksList");
    std::vector<bool> excluded(parent.size());
    for (const int rank : std::span(excludeRanksList, excludeRanksCount)) {
      excluded[within(rank, 0, parent.size() - 1, "a rank of excludeRanksList")] = true;
    }
    if (excluded[parent.rank()]) throw Error(hetcclInvalidArgument, "excludeRanksList has this rank itself");
    std::vector<Rank> members;
    for (Rank rank = 0; rank < parent.size(); ++rank) {
      if (!excluded[rank]) members.push_back(rank);
    }
    const Settings settings = inherited(parent, config);
    if (shrinkFlags == HETCCL_SHRINK_ABORT) {
      parent.revoke();
      parent.releaseStreams();
    }
    Group::ofThisThread().addCreation([=, &parent] { *newcomm = derive(parent, members, settings); });
  });
}

hetcclResult_t hetcclCommDestroy(hetcclComm_t comm) {
  return guarded(__func__, [&] {
    if (comm != nullptr) Communicator::destroy(std::move(std::unique_ptr<hetcclComm>(comm)->communicator));
  });
}

hetcclResult_t hetcclCommAbort(hetcclComm_t comm) {
  return guarded(__func__, [&] {
    if (comm != nullptr) Communicator::abort(std::move(std::unique_ptr<hetcclComm>(comm)->communicator));
  });
}

hetcclResult_t hetcclCommRevoke(hetcclComm_t comm, int revokeFlags) {
  return guarded(__func__, [&] {
    within(revokeFlags, 0, 0, "revokeFlags");
    communicatorOf(comm).revoke();
  });
}

hetcclResult_t hetcclCommCount(hetcclComm_t comm, int* count) {
  return guarded(__func__, [&] { *required(count, "count") = communicatorOf(comm).size(); });
}

hetcclResult_t hetcclCommUserRank(hetcclComm_t comm, int* rank) {
  return guarded(__func__, [&] { *required(rank, "rank") = communicatorOf(comm).rank(); });
}

hetcclResult_t hetcclCommReport(hetcclComm_t comm, const char* topic, const char** json) {
  static thread_local std::string text;
  return guarded(__func__, [&] {
    text = report(communicatorOf(comm), required(topic, "topic"));
    *required(json, "json") = text.c_str();
  });
}

hetcclResult_t hetcclCommRegister(hetcclComm_t comm, void* buff, size_t size, void** handle) {
  return guarded(__func__, [&] {
    required(handle, "handle");
    *handle = communicatorOf(comm).registerBuffer({static_cast<std::byte*>(required(buff, "buff")), size});
  });
}

hetcclResult_t hetcclCommDeregister(hetcclComm_t comm, void* handle) {
  return guarded(__func__, [&] { communicatorOf(comm).deregisterBuffer(handle); });
}
