#include "transport/shm_host.hpp"

#include <algorithm>
#include <cstring>

namespace hetccl {
namespace {

constexpr size_t shmPage = 4 * KiB;
constexpr size_t headersBytes = roundUp(2 * sizeof(ShmHeader), shmPage);

/// The host could not reduce in device slots, so they are for devices that have every kernel.
bool wantsDeviceSlots(const Job& job, int cluster) {
  bool kernels = true;
  for (int type = 0; type < hetcclNumTypes; ++type) {
    kernels &= job.reduceWay(cluster, static_cast<hetcclDataType_t>(type)) == ReduceWay::kernel;
  }
  const Job::Site& site = job.sites()[cluster];
  return kernels && job.settings().transports.ipc && job.settings().transports.shm &&
         !job.topology().onHostDevice(site.ranks[0]) && site.nodes.size() < site.ranks.size();
}

}  // namespace

ShmHost::ShmHost(Control& control, const Job& job, Device& device, bool hostSlots) : job_(job) {
  byRank_.fill(std::vector<ShmChannel*>(job.size()));
  for (Rank rank = 0; rank < job.size(); ++rank) {
    if (rank == control.rank()) self_ = neighbours_.size();
    if (rank == control.rank() || job.sharesMemory(rank, control.rank())) neighbours_.push_back(rank);
  }
  // A page for the poison, then for each receiver: its headers from all others, and its slots from all others.
  const size_t others = neighbours_.size() - 1;
  const size_t inboxBytes = others * (headersBytes + pairBytes());
  const size_t bytes = shmPage + neighbours_.size() * inboxBytes;
  segment_ = others == 0
                 ? Mapping(bytes)
                 : Mapping(control.share(neighbours_, self_ == 0 ? sharedMemoryFile(bytes) : Descriptor()), bytes);
  poisoned_ = reinterpret_cast<std::atomic<bool>*>(segment_.data());
  const std::vector<std::byte*> theirDeviceSlots = shareDeviceSlots(control, device);

  channels_.reserve(2 * others);
  for (size_t other = 0; other < neighbours_.size(); ++other) {
    if (other == self_) continue;
    const Rank peer = neighbours_[other];
    const bool onDevice = theirDeviceSlots[other] != nullptr;
    if (!onDevice && !hostSlots) {
      throw Error(hetcclInvalidUsage, "HETCCL_TRANSPORT lacks shm, and ipc does not reach {}: {}",
                  job.topology().describe(peer), noIpc_[other]);
    }
    const auto rings = [&](size_t from, size_t to, std::byte* deviceSlots) {
      std::byte* inbox = segment_.data() + shmPage + to * inboxBytes;
      auto* headers = reinterpret_cast<ShmHeader*>(inbox + (from > to ? from - 1 : from) * headersBytes);
      std::byte* slots = (onDevice ? deviceSlots : inbox + others * headersBytes) + slotsOffset(from, to);
      if (!onDevice) mapped_.push_back(device.pin({slots, pairBytes()}));
      return std::array<ShmChannel::Ring, 2>{
          {{headers, slots}, {headers + 1, slots + job.staging().ring + shuttlesBytes()}}};
    };
    const auto out = rings(self_, other, theirDeviceSlots[other]);
    const auto in = rings(other, self_, deviceSlots_.get());
    const std::array capacities{job.staging().ring, job.staging().pairRing};
    const bool sharesCaches = job.sharesCaches(peer, control.rank());
    for (const int traffic : {0, 1}) {
      byRank_[traffic][peer] =
          &channels_.emplace_back(out[traffic], in[traffic], capacities[traffic],
                                  sharesCaches ? job.staging().shuttle : 0, sharesCaches, onDevice);
    }
  }
}

std::vector<std::byte*> ShmHost::shareDeviceSlots(Control& control, Device& device) {
  std::vector<std::byte*> theirs(neighbours_.size());
  const int cluster = job_.clusterOf(control.rank());
  const auto kin = [&](size_t other) { return other != self_ && job_.clusterOf(neighbours_[other]) == cluster; };
  for (size_t other = 0; other < neighbours_.size(); ++other) {
    noIpc_.emplace_back(device.isHost()                  ? "a host rank has no device memory"
                        : !kin(other)                    ? "it is in another cluster"
                        : job_.settings().transports.ipc ? "the device lacks IPC or does not reduce"
                                                         : "HETCCL_TRANSPORT lacks ipc");
  }
  bool anybody = false;
  for (int each = 0; each < static_cast<int>(job_.sites().size()); ++each) anybody |= wantsDeviceSlots(job_, each);
  if (!anybody) return theirs;

  const hetcclPlugin& plugin = device.plugin();
  const bool hasKin = job_.sites()[cluster].nodes[job_.seat(control.rank()).node].size() > 1;
  std::string offer;
  if (hasKin && wantsDeviceSlots(job_, cluster) && plugin.exportIpc != nullptr) {
    deviceSlots_ = device.allocate((neighbours_.size() - 1) * pairBytes());
    hetcclIpcHandle handle{};
    if (plugin.exportIpc(device.handle(), deviceSlots_.get(), &handle) == nullptr)
      offer.assign(handle.internal, sizeof handle);
  }
  const std::vector<std::string> offers = control.allGather(offer);

  std::string opened(neighbours_.size(), 'n');
  for (size_t other = 0; other < neighbours_.size() && !offer.empty(); ++other) {
    if (!kin(other) || offers[neighbours_[other]].size() != sizeof(hetcclIpcHandle)) continue;
    hetcclIpcHandle handle;
    std::memcpy(&handle, offers[neighbours_[other]].data(), sizeof handle);
    void* memory = nullptr;
    const hetcclStatus status = plugin.openIpc(device.handle(), &handle, &memory);
    noIpc_[other] = status != nullptr ? status : "it could not map our device memory";
    if (status != nullptr) continue;
    opened[other] = 'y';
    theirs[other] = mapped_
                        .emplace_back(static_cast<std::byte*>(memory),
                                      [&device](std::byte* slots) { device.plugin().closeIpc(device.handle(), slots); })
                        .get();
  }
  const std::vector<std::string> answers = control.allGather(opened);
  for (size_t other = 0; other < neighbours_.size(); ++other) {
    const std::string& answer = answers[neighbours_[other]];
    if (answer.size() != neighbours_.size() || answer[self_] != 'y') theirs[other] = nullptr;
  }
  if (std::ranges::count(theirs, nullptr) == std::ssize(theirs)) deviceSlots_.reset();
  return theirs;
}

std::string ShmHost::describePath(Rank peer) const {
  if (channel(peer, Traffic::collective)->onDevice()) return "ipc";
  return fmt::format("shm (no ipc: {})", noIpc_[std::ranges::find(neighbours_, peer) - neighbours_.begin()]);
}

}  // namespace hetccl
