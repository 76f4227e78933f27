#include "backend.hpp"

#include <ATen/Parallel.h>
#include <c10/util/hash.h>
#include <pybind11/gil.h>
#include <sched.h>

#include <torch/csrc/distributed/c10d/PrefixStore.hpp>

#include "monitored_barrier.hpp"

namespace hetccl::pytorch {
namespace {

/// How long a group that was never destroyed waits for its pending operations. The process may be dying of an error.
constexpr milliseconds exitPatience{5000};

/// A store outlives its groups, and PyTorch reuses their names. Each creation takes exactly `size` tickets, so ranks
/// agree on a prefix without a round of messages.
c10::intrusive_ptr<c10d::Store> freshStore(const c10::intrusive_ptr<c10d::Store>& store, int size) {
  const auto prefix = c10::str("hetccl/", size);
  const int64_t generation = (store->add(prefix, 1) - 1) / size;
  return c10::make_intrusive<c10d::PrefixStore>(c10::str(prefix, "/", generation), store);
}

std::shared_ptr<Communicator> connect(const c10::intrusive_ptr<c10d::Store>& store, int rank, int size,
                                      const Placement& placement, milliseconds timeout) {
  std::optional<NativeOffer> offer;
  if (placement.generic) {
    openGenericDevice(placement.device.value());
    offer.emplace(NativeOffer::Terms{*placement.generic, store, timeout});
  }
  return std::make_shared<Communicator>(*store, rank, size, placement.setting, timeout);
}

/// For one of so many ranks on this machine, whether they are bound to cores or not.
int coresOfEach(int ranks) {
  static const int online = sysconf(_SC_NPROCESSORS_ONLN);
  cpu_set_t cores;
  return std::min(online / ranks, sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : online);
}

struct Registry {
  std::mutex mutex;
  std::vector<c10::weak_intrusive_ptr<Backend>> groups;
};

Registry& registry() {
  static auto* const instance = new Registry;  // Never freed: Python is gone when static objects are.
  return *instance;
}

}  // namespace

c10::intrusive_ptr<Backend> Backend::create(const c10::intrusive_ptr<c10d::Store>& store, int rank, int size,
                                            const Placement& placement, milliseconds timeout) {
  auto backend = c10::make_intrusive<Backend>(store, rank, size, placement, timeout);
  const std::lock_guard lock(registry().mutex);
  std::erase_if(registry().groups, [](const auto& group) { return group.expired(); });
  registry().groups.emplace_back(backend);
  return backend;
}

void Backend::closeAll() {
  std::unique_lock lock(registry().mutex);
  auto groups = std::exchange(registry().groups, {});
  lock.unlock();
  std::reverse(groups.begin(), groups.end());
  for (const auto& group : groups) {
    if (const auto alive = group.lock()) alive->close(exitPatience);
  }
}

Backend::Backend(const c10::intrusive_ptr<c10d::Store>& store, int rank, int size, Placement placement,
                 milliseconds timeout)
    : c10d::Backend(rank, size),
      placement_(std::move(placement)),
      timeout_(timeout),
      store_(freshStore(store, size)),
      arrivals_(*store_, rank, size),
      communicator_(connect(store_, rank, size, placement_, timeout)),
      onlyHosts_(communicator_->hostRanks() == size),
      pending_(std::make_shared<PendingWorks>(communicator_)),
      anySource_(store_, communicator_, rank, size) {
  // Then the cores do all the work of a collective, and nothing waits for a device or a network.
  if (onlyHosts_ && communicator_->peersInSharedMemory() == size - 1) arrivals_.join();
  if (placement_.generic) {
    generic_.emplace(communicator_, *placement_.device);
  } else if (placement_.device) {
    gpu_.emplace(communicator_, *placement_.device, placement_.exitOnError);
  }
}

Backend::~Backend() {  // NOLINT(bugprone-exception-escape): all that is thrown is a std::exception.
  if (closed_) return;
  try {
    std::optional<pybind11::gil_scoped_release> unlocked;  // The threads that we wait for may need Python.
    if (PyGILState_Check() != 0) unlocked.emplace();
    close(exitPatience);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "hetccl: closing a process group: %s\n", error.what());
  }
}

Operation Backend::begin(const Request& request, at::TensorList inputs) const {
  Operation operation(request, {rank_, size_, placement_.device, onlyHosts_});
  if (at::hasCallbacks()) operation.profiledInputs = inputs.vec();
  return operation;
}

WorkPtr Backend::submit(Operation operation) {
  const Request request = operation.request();
  if (request.lane() == collectiveLane) collectives_.fetch_add(1, std::memory_order_relaxed);
  if (gpu_ && operation.onDevice()) return gpu_->submit(std::move(operation));

  arrivals_.reach(operation.collectives());
  std::unique_ptr<Ticket> ticket;
  if (runsOnCaller(operation)) {
    communicator_->issue(operation.calls(), nullptr);
    if (!request.async) {
      operation.runSteps();
      return {};
    }
  } else if (!operation.calls().empty()) {
    ticket = generic_ ? generic_->issue(operation) : issueOnQueue(communicator_, operation.calls());
  }
  const auto work = pending_->add(std::move(operation), std::move(ticket));
  if (!request.async) work->wait(kNoTimeout);
  return work;
}

bool Backend::runsOnCaller(const Operation& operation) {
  const Request& request = operation.request();
  // A blocking call keeps other threads from issuing, and a pending receive or a Future's callback may need to.
  const bool plain = request.timeout <= milliseconds::zero() && !operation.profiledInputs;
  if (!plain || !communicator_->isHost() || !pending_->isEmpty()) return false;
  if (!request.async) return true;

  // With no core to spare, a collective beside the caller would only take turns with it. It needs all ranks' turns to
  // coincide, so it would cost three times as much as it does here and now.
  constexpr size_t leastBytes = 64 << 10;
  constexpr milliseconds longestPatience{20};
  if (operation.collectives() < operation.calls().size()) return false;
  size_t bytes = 0;
  for (const Tensor& buffer : operation.buffers()) bytes += buffer.nbytes();
  if (bytes < leastBytes || at::get_num_threads() < coresOfEach(size_)) return false;
  return arrivals_.allFollow(std::min<Clock::duration>(std::chrono::nanoseconds(bytes), longestPatience));
}

void Backend::startCoalescing() {
  std::thread::id nobody;
  TORCH_CHECK(batcher_.compare_exchange_strong(nobody, std::this_thread::get_id()),
              "hetccl: a batch is already open on this process group");
  batch_ = begin({c10d::OpType::COALESCED, "hetccl:coalesced"}, {});
}

WorkPtr Backend::endCoalescing() {
  TORCH_CHECK(batcher_ == std::this_thread::get_id(), "hetccl: this thread has no open batch");
  Operation batch = *std::exchange(batch_, std::nullopt);
  batcher_ = std::thread::id();
  return submit(std::move(batch));
}

WorkPtr Backend::barrier(const c10d::BarrierOptions& options) {
  if (gpu_ && !options.asyncOp) gpu_->awaitCurrentStream();
  auto work = run({c10d::OpType::BARRIER, "hetccl:barrier", options.asyncOp, options.timeout}, {},
                  [](Operation& operation) { operation.call(hetcclBarrier); });
  // Scripts use a barrier in place of waiting for earlier collectives.
  for (const auto& earlier : pending_->snapshot()) earlier->isCompleted();
  return work;
}

void Backend::monitoredBarrier(const c10d::BarrierOptions& options, bool waitAllRanks) {
  const milliseconds timeout = options.timeout == c10d::kUnsetTimeout ? timeout_ : options.timeout;
  passMonitoredBarrier(*store_, rank_, size_, timeout, waitAllRanks);
}

// The store that PyTorch offers is not used: its prefix may name a device type, on which our ranks differ.
c10::intrusive_ptr<c10d::Backend> Backend::split(const c10::intrusive_ptr<c10d::Store>& /*store*/,
                                                 const std::vector<int>& ranks,
                                                 const c10::intrusive_ptr<Options>& options) {
  for (const int rank : ranks) checkedRank(rank);
  const auto self = std::find(ranks.begin(), ranks.end(), rank_);
  if (self == ranks.end()) return {};

  // PyTorch may ask once for each device type, and one communicator serves them all.
  const auto name = c10::str(options->group_name, "/", options->group_desc);
  if (auto last = lastSplit_.lock(); last && !static_cast<Backend&>(*last).closed_ && name == lastSplitName_)
    return last;

  const auto members = c10::make_intrusive<c10d::PrefixStore>(c10::str("split/", c10::get_hash(ranks)), store_);
  c10::intrusive_ptr<c10d::Backend> child =
      create(members, self - ranks.begin(), std::ssize(ranks), placement_, options->timeout);
  lastSplitName_ = name;
  lastSplit_ = child;
  return child;
}

int Backend::checkedRank(int64_t rank) const {
  TORCH_CHECK_VALUE(rank >= 0 && rank < size_, "hetccl: there is no rank ", rank, " in a group of ", size_);
  return static_cast<int>(rank);
}

c10d::ErrorType Backend::getError() {
  return communicator_->failure() ? c10d::ErrorType::COMM_ERROR : c10d::ErrorType::SUCCESS;
}

bool Backend::finishPending(std::optional<milliseconds> patience) {
  const auto start = Clock::now();
  for (Backoff backoff(0); !communicator_->failure(); backoff.pause()) {
    bool busy = gpu_ && gpu_->watchdog().isBusy();
    bool onlyReceives = !busy;
    for (const auto& work : pending_->snapshot()) {
      if (work->isCompleted()) continue;
      const c10d::OpType type = work->retrieveOpType();
      busy = true;
      onlyReceives &= type == c10d::OpType::RECV || type == c10d::OpType::RECVANYSOURCE;
    }
    if (!busy) return true;
    // A receive may have been posted just in case, and no peer needs it to end.
    const auto limit = onlyReceives ? exitPatience : patience;
    if (limit && Clock::now() - start >= *limit) break;
  }
  return false;
}

void Backend::close(std::optional<milliseconds> patience) {
  if (closed_ || communicator_->isInherited()) return;
  anySource_.close();
  if (finishPending(patience)) {
    closed_ = true;
    communicator_->destroy();
  } else if (const auto cause = communicator_->failure(); cause && gpu_) {
    gpu_->watchdog().judge(*cause);
  }
  abort();
  if (generic_) generic_->drain();
  pending_->drainCallbacks();
}

void Backend::abort() {
  closed_ = true;
  if (gpu_) gpu_->watchdog().disarm();
  communicator_->abort("the process group was aborted");
  anySource_.close();
  for (const auto& work : pending_->snapshot()) work->isCompleted();
}

}  // namespace hetccl::pytorch
