#include "communicator.hpp"

#include <cstdlib>
#include <cstring>
#include <torch/csrc/distributed/c10d/Backend.hpp>

namespace hetccl::pytorch {
namespace {

constexpr milliseconds longestTimeout = std::chrono::years(10);

void checkCreation(hetcclResult_t result) {
  if (result != hetcclSuccess) raise(hetcclGetLastError(nullptr));
}

hetcclUniqueId shareUniqueId(c10d::Store& store, int rank) {
  hetcclUniqueId id;
  if (rank == 0) {
    checkCreation(hetcclGetUniqueId(&id));
    store.set("id", std::vector<uint8_t>(std::begin(id.internal), std::end(id.internal)));
    return id;
  }
  const auto bytes = store.get("id");
  if (bytes.size() != sizeof id) raise("the store holds something other than rank 0's unique id");
  std::memcpy(&id, bytes.data(), sizeof id);
  return id;
}

bool hasFailed(hetcclComm_t comm) {
  hetcclResult_t error = hetcclSuccess;
  return hetcclCommGetAsyncError(comm, &error) != hetcclSuccess || error != hetcclSuccess;
}

void releaseStreams(hetcclComm_t failed) { hetcclStreamSynchronize(failed, nullptr); }

hetcclResult_t issueGroup(std::span<const Call> calls, hetcclComm_t comm, hetcclStream_t stream) {
  hetcclResult_t result = hetcclGroupStart();
  if (result != hetcclSuccess) return result;
  for (const Call& call : calls) {
    if (result == hetcclSuccess) result = call(comm, stream);
  }
  const hetcclResult_t ended = hetcclGroupEnd();
  return result == hetcclSuccess ? ended : result;
}

}  // namespace

void raise(const std::string& cause) { C10_THROW_ERROR(DistBackendError, "hetccl: " + cause); }

std::string currentCause() {
  try {
    throw;
  } catch (const c10::Error& error) {
    return error.what_without_backtrace();
  } catch (const std::exception& error) {
    return error.what();
  }
}

Communicator::Communicator(c10d::Store& store, int rank, int size, const std::string& device, milliseconds timeout)
    : host_(device == "host") {
  const auto limit = c10::str(std::clamp(timeout, milliseconds(1), longestTimeout).count(), "ms");
  std::vector<hetcclSetting_t> settings{{"HETCCL_DEVICE", device.c_str()}};
  // The environment takes the place of PyTorch's default, but not of a timeout that the script has chosen.
  if (timeout != kBackendDefaultTimeout || std::getenv("HETCCL_TIMEOUT") == nullptr) {
    settings.push_back({"HETCCL_TIMEOUT", limit.c_str()});
  }
  const hetcclConfig_t config{sizeof config, settings.data(), settings.size()};
  checkCreation(hetcclCommInitRankConfig(&comm_, size, shareUniqueId(store, rank), rank, &config));
}

template <class Function>
hetcclResult_t Communicator::use(Function&& function) {
  const std::shared_lock lock(lifetime_);
  if (comm_ == nullptr) raise(closedBecause_);
  const hetcclResult_t result = function();
  if (result == hetcclSuccess || result == hetcclInProgress) return result;
  const std::string cause = lastError();
  if (hasFailed(comm_)) {
    if (beforeRelease_) beforeRelease_(cause);
    releaseStreams(comm_);
  }
  raise(cause);
}

int Communicator::hostRanks() { return countInReport("topology", R"("device":"host")"); }
int Communicator::peersInSharedMemory() { return countInReport("paths", R"("path":"shm)"); }

int Communicator::countInReport(const char* topic, const char* field) {
  const char* json = nullptr;
  use([&] { return hetcclCommReport(comm_, topic, &json); });
  int count = 0;
  for (; (json = std::strstr(json, field)) != nullptr; ++json) ++count;
  return count;
}

void Communicator::issue(std::span<const Call> calls, hetcclStream_t stream) {
  const std::lock_guard lock(issuing_);
  use([&] { return calls.size() == 1 ? calls[0](comm_, stream) : issueGroup(calls, comm_, stream); });
}

hetcclStream_t Communicator::borrowQueue() {
  hetcclStream_t queue = nullptr;
  use([&] {
    const std::lock_guard lock(queuesMutex_);
    if (spareQueues_.empty()) {
      const hetcclResult_t result = hetcclStreamCreate(comm_, &queue);
      if (result == hetcclSuccess) queues_.push_back(queue);
      return result;
    }
    queue = spareQueues_.back();
    spareQueues_.pop_back();
    return hetcclSuccess;
  });
  return queue;
}

void Communicator::returnQueue(hetcclStream_t queue) {
  const std::lock_guard lock(queuesMutex_);
  spareQueues_.push_back(queue);
}

bool Communicator::isIdle(hetcclStream_t queue) {
  return use([&] { return hetcclStreamQuery(comm_, queue); }) == hetcclSuccess;
}

void Communicator::synchronize(hetcclStream_t queue) {
  use([&] { return hetcclStreamSynchronize(comm_, queue); });
}

std::optional<std::string> Communicator::failure() {
  const std::shared_lock lock(lifetime_);
  if (aborted_) return closedBecause_;
  if (comm_ == nullptr || !hasFailed(comm_)) return std::nullopt;
  return lastError();
}

std::string Communicator::lastError() {
  const std::lock_guard lock(causeMutex_);
  return ownCause_.value_or(hetcclGetLastError(comm_));
}

void Communicator::fail(const std::string& cause) {
  const std::shared_lock lock(lifetime_, std::try_to_lock);  // Whoever is closing it may be waiting for our caller.
  if (!lock || comm_ == nullptr || hasFailed(comm_)) return;
  const std::lock_guard causeLock(causeMutex_);
  ownCause_ = cause;
  hetcclCommRevoke(comm_, 0);
}

void Communicator::check() {
  use([&] { return hasFailed(comm_) ? hetcclRemoteError : hetcclSuccess; });
}

void Communicator::destroy() {
  const std::unique_lock lock(lifetime_);
  close(hetcclCommDestroy, "the process group was destroyed");
}

void Communicator::abort(const std::string& reason) {
  if (isInherited()) return;
  std::unique_lock alone(lifetime_, std::try_to_lock);
  const auto isBusy = [&](hetcclStream_t queue) { return hetcclStreamQuery(comm_, queue) != hetcclSuccess; };
  if (!alone || (comm_ != nullptr && std::any_of(queues_.begin(), queues_.end(), isBusy))) {
    // Calls and queues must fail and come to rest before they can be freed.
    if (alone) alone.unlock();
    {
      const std::shared_lock lock(lifetime_);
      if (comm_ == nullptr) return;
      hetcclCommRevoke(comm_, 0);
      releaseStreams(comm_);
    }
    alone.lock();
  }
  close(hetcclCommAbort, reason);
}

void Communicator::close(hetcclResult_t (*closer)(hetcclComm_t), const std::string& reason) {
  if (comm_ == nullptr) return;
  for (hetcclStream_t queue : queues_) hetcclStreamDestroy(comm_, queue);
  closer(std::exchange(comm_, nullptr));
  closedBecause_ = reason;
  aborted_ = closer == hetcclCommAbort;
}

}  // namespace hetccl::pytorch
