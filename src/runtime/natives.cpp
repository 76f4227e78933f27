#include "runtime/natives.hpp"

#include <algorithm>
#include <future>

#include "base/backoff.hpp"
#include "base/log.hpp"
#include "base/thread.hpp"

namespace hetccl {
namespace {

/// A vendor's library may wait forever for a rank that has died. Then we leave it behind, on its own thread.
hetcclNative* joinNative(const std::shared_ptr<Device>& device, const std::string& id, int size, int rank,
                         const Settings& settings, const Failure& failure) {
  const auto task = std::make_shared<std::packaged_task<hetcclNative*()>>([=] {
    hetcclNative* handle = nullptr;
    const hetcclStatus status = device->plugin().nativeCreate(device->handle(), id.data(), size, rank, &handle);
    if (status == nullptr) return handle;
    log(LogLevel::warning, "{}: its cluster will use hetccl's own algorithms: {}", device->name(), status);
    return static_cast<hetcclNative*>(nullptr);
  });
  std::future<hetcclNative*> result = task->get_future();
  startThread("hetccl-native", [task] { (*task)(); }).detach();
  const auto start = Clock::now();
  while (result.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
    failure.throwIfHappened();
    if (Clock::now() - start > settings.timeout) {
      throw Error(hetcclSystemError, "{}: the vendor's library did not connect within HETCCL_TIMEOUT", device->name());
    }
  }
  return result.get();
}

}  // namespace

NativeSupport Natives::probe(Device& device, const Settings& settings) {
  if (!settings.native || device.plugin().nativeLoad == nullptr) return {};
  hetcclNativeInfo info{};
  const hetcclStatus status = device.plugin().nativeLoad(device.handle(), &info);
  if (status == nullptr) return {info.types, info.ops, info.kinds};
  log(LogLevel::info, "{} has no library of its vendor: {}", device.name(), status);
  return {};
}

std::vector<int> Natives::create(Control& control, const Job& job, const Failure& failure) {
  const auto& all = job.nativeCommunicators();
  if (std::ranges::all_of(all, &std::vector<Rank>::empty)) return {};
  const Rank self = control.rank();
  const hetcclPlugin& plugin = device_->plugin();
  hetcclNativeInfo info{};
  if (job.native(job.clusterOf(self)))
    device_->check(plugin.nativeLoad(device_->handle(), &info), "loading its library");

  // The first member of each makes its id. A rank's ids lie end to end.
  std::string mine;
  for (const std::vector<Rank>& members : all) {
    if (members.empty() || members[0] != self) continue;
    mine.resize(mine.size() + info.idBytes);
    device_->check(plugin.nativeMakeId(device_->handle(), &mine[mine.size() - info.idBytes]), "making an id");
  }
  const std::vector<std::string> ids = control.allGather(mine);

  bool refused = false;
  std::map<Rank, size_t> made;
  for (int index = 0; index < static_cast<int>(all.size()); ++index) {
    const std::vector<Rank>& members = all[index];
    if (members.empty()) continue;
    const size_t offset = made[members[0]]++ * info.idBytes;
    const auto seat = std::ranges::find(members, self);
    if (seat == members.end()) continue;
    if (ids[members[0]].size() < offset + info.idBytes) {
      throw Error(hetcclInvalidUsage, "{} has another version of its vendor's library",
                  job.topology().describe(members[0]));
    }
    hetcclNative* handle =
        joinNative(device_, ids[members[0]].substr(offset, info.idBytes), static_cast<int>(members.size()),
                   static_cast<int>(seat - members.begin()), job.settings(), failure);
    if (handle != nullptr) handles_[index] = handle;
    refused |= handle == nullptr;
  }

  std::vector<int> clusters;
  const std::vector<std::string> refusals = control.allGather(refused ? "refused" : "");
  for (Rank rank = 0; rank < job.size(); ++rank) {
    if (!refusals[rank].empty()) clusters.push_back(job.clusterOf(rank));
  }
  if (std::ranges::count(clusters, job.clusterOf(self)) > 0) destroy(true);
  return clusters;
}

void Natives::check() {
  const std::unique_lock lock(mutex_, std::try_to_lock);  // The proxy must not wait for an abort.
  if (!lock || destroyed_ || device_->plugin().nativeCheck == nullptr) return;
  for (const auto& entry : handles_)
    device_->check(device_->plugin().nativeCheck(entry.second), "the vendor's library");
}

void Natives::destroy(bool abort) {
  const std::lock_guard lock(mutex_);
  if (std::exchange(destroyed_, true)) return;
  for (const auto& entry : handles_) device_->plugin().nativeDestroy(entry.second, abort ? 1 : 0);
}

}  // namespace hetccl
