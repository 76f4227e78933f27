#include "runtime/moe/experts.hpp"

#include <bit>
#include <numeric>

#include "runtime/group.hpp"

namespace hetccl {
namespace {

constexpr size_t mostExpertRanks = 256;
constexpr size_t mostExpertsOfRank = 4096;
constexpr size_t mostChoices = 256;

void requireWithin(size_t value, size_t first, size_t last, std::string_view name) {
  if (value >= first && value <= last) return;
  throw Error(hetcclInvalidArgument, "{} is {}, but must be from {} to {}", name, static_cast<ptrdiff_t>(value), first,
              last);
}

}  // namespace

Device::Memory TablePool::take(size_t bytes) {
  const size_t size = std::bit_ceil(std::max(bytes, 4 * KiB));
  std::unique_lock lock(mutex_);
  const auto found = spare_.find(size);
  Device::Memory memory = found != spare_.end() ? std::move(spare_.extract(found).mapped()) : nullptr;
  lock.unlock();
  if (!memory) memory = device_.allocate(size);
  const auto giveBack = [this, size, release = memory.get_deleter()](std::byte* owned) {
    const std::lock_guard guard(mutex_);
    spare_.emplace(size, Device::Memory(owned, release));
  };
  return {memory.release(), giveBack};
}

Experts::Experts(Communicator& communicator, const hetcclMoeConfig_t& config)
    : communicator(communicator), device(communicator.device()), config(config), mover(communicator), tables(*device) {
  agree();
  const bool allHosts = communicator.job().topology().onlyHostDevices();
  const size_t budget = config.bufferBytes > 0 ? config.bufferBytes : (allHosts ? 16 : 256) * MiB;
  const size_t perToken = rowsPerToken(communicator.job()) * config.rowBytes;
  if (budget < 2 * perToken)
    throw Error(hetcclInvalidArgument, "bufferBytes must be at least {} for such rows on these ranks", 2 * perToken);
  chunk = std::min<size_t>(budget / (2 * perToken), fixed() ? config.maxTokens : 1 << 14);
  sendBuffer = device->allocate(chunk * perToken);
  receiveBuffer = device->allocate(chunk * perToken);
  if (fixed()) prepareFixed();
}

/// Every rank judges every rank's numbers, so all of them refuse or none does.
void Experts::agree() {
  constexpr std::array names = {"experts", "topK", "rowBytes", "maxTokens", "capacity", "bufferBytes"};
  using Numbers = std::array<size_t, names.size()>;
  const size_t size = communicator.size();
  requireWithin(size, 1, mostExpertRanks, "the number of ranks");
  std::vector<Numbers> all(size, {static_cast<size_t>(config.experts), static_cast<size_t>(config.topK),
                                  config.rowBytes, config.maxTokens, config.capacity, config.bufferBytes});
  std::vector<size_t> firsts(size + 1);
  std::iota(firsts.begin(), firsts.end(), 0);
  hetcclStream_t stream = device->isHost() ? nullptr : communicator.ownStream();
  allGather(all.data(), firsts, sizeof(Numbers), stream);
  communicator.synchronize(stream);

  firstExperts = {0};
  size_t mostOwned = 1;
  for (size_t rank = 0; rank < size; ++rank) {
    for (size_t i = 1; i < names.size(); ++i) {
      if (all[rank][i] == all[0][i]) continue;
      throw Error(hetcclInvalidUsage, "rank {} passed {} {}, but rank 0 passed {}", rank, names[i], all[rank][i],
                  all[0][i]);
    }
    requireWithin(all[rank][0], 0, mostExpertsOfRank, fmt::format("experts on rank {}", rank));
    mostOwned = std::max(mostOwned, all[rank][0]);
    owners.resize(owners.size() + all[rank][0], static_cast<Rank>(rank));
    firstExperts.push_back(static_cast<int32_t>(owners.size()));
  }
  requireWithin(config.topK, 1, mostChoices, "topK");
  requireWithin(config.rowBytes, 1, 64 * MiB, "rowBytes");
  requireWithin(config.maxTokens, 0, 1 << 14, "maxTokens");
  requireWithin(config.capacity, fixed() ? 1 : 0, fixed() ? INT32_MAX / mostOwned : 0, "capacity, for this maxTokens,");
}

void Experts::prepareFixed() {
  for (Rank rank = 0; rank <= communicator.size(); ++rank) fixedFirstTokens.push_back(rank * config.maxTokens);
  const auto everywhere = [&](size_t, std::vector<char>& wanted) {
    for (size_t rank = 0; rank < wanted.size(); ++rank)
      wanted[rank] = firstExperts[rank + 1] > firstExperts[rank] ? 1 : 0;
  };
  fixedSchedule = scheduleTokens(communicator.job(), communicator.rank(), fixedFirstTokens, chunk, everywhere);
  if (!sortsOnDevice()) return;

  fixedWords = upload(fixedSchedule.words, communicator.ownStream());
  std::vector<int32_t> words(config.maxTokens * config.topK, -1);
  for (size_t i = 0; i < fixedFirstTokens.back() * config.topK; ++i)
    words.push_back(static_cast<int32_t>(i % config.topK));
  padding = upload(words, communicator.ownStream());
  faultPage = Mapping(4 * KiB);
  faultPin = device->pin(faultPage.bytes());
}

void Experts::allGather(void* all, const std::vector<size_t>& firstElements, size_t elementBytes,
                        hetcclStream_t stream) const {
  Call call{{Collective::allGatherV, firstElements.back() * elementBytes, hetcclUint8}};
  for (Rank rank = 0; rank < communicator.size(); ++rank) {
    call.shares.push_back(
        {firstElements[rank] * elementBytes, (firstElements[rank + 1] - firstElements[rank]) * elementBytes});
  }
  const Buffers buffers = buffersOf(call, communicator.rank(), communicator.size());
  Group::ofThisThread().add({.communicator = &communicator,
                             .call = std::move(call),
                             .input = static_cast<std::byte*>(all) - buffers.inPlaceShift,
                             .output = all,
                             .stream = stream,
                             .buffers = buffers,
                             .inPlace = true});
}

void Experts::fail(const Error& cause) const {
  communicator.fail(cause);
  throw cause;
}

Device::Memory Experts::upload(std::span<const int32_t> words, hetcclStream_t stream) {
  if (!mover.hasKernels()) return nullptr;
  Device::Memory memory = tables.take(words.size_bytes());
  device->copy(memory.get(), words.data(), words.size_bytes(), stream);
  device->drain(stream);
  return memory;
}

}  // namespace hetccl
