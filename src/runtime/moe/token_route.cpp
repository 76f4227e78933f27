// How a route is made.

#include "runtime/moe/token_route.hpp"

#include <numeric>

namespace hetccl {
namespace {

int32_t* wordsIn(const Device::Memory& memory) { return reinterpret_cast<int32_t*>(memory.get()); }

}  // namespace

TokenRoute::TokenRoute(std::shared_ptr<Experts> experts, const int32_t* choices, const float* weights, size_t tokens,
                       hetcclStream_t stream)
    : experts_(std::move(experts)), tokens_(tokens) {
  const hetcclMoeConfig_t& config = experts_->config;
  const size_t most = experts_->fixed() ? config.maxTokens : INT32_MAX / config.topK / experts_->communicator.size();
  if (tokens > most) experts_->fail({hetcclInvalidArgument, "{} tokens are more than the most, {}", tokens, most});
  rows_ = config.experts * config.capacity;
  experts_->sortsOnDevice() ? routeOnDevice(choices, weights, stream) : routeOnHost(choices, weights, stream);
}

void TokenRoute::routeOnDevice(const int32_t* choices, const float* weights, hetcclStream_t stream) {
  Experts& experts = *experts_;
  Device& device = *experts.device;
  const hetcclMoeConfig_t& config = experts.config;
  const size_t share = config.maxTokens * config.topK;
  const size_t used = tokens_ * config.topK;
  entries_ = share * experts.communicator.size();
  deviceTables_ = experts.tables.take((countPart * entries_ + config.experts) * sizeof(int32_t));
  tables_ = wordsIn(deviceTables_);
  words_ = wordsIn(experts.fixedWords);

  int32_t* keys = part(choicePart);  // The numbers of the choices are the same for all routes, and lie in `padding`.
  const size_t own = share * experts.communicator.rank();
  device.copy(keys + own, choices, used * sizeof(int32_t), stream);
  device.copy(keys + own + used, experts.padding.get(), (share - used) * sizeof(int32_t), stream);
  device.copy(part(weightPart) + own, weights, used * sizeof(float), stream);
  for (int32_t* all : {keys, part(weightPart)})
    experts.allGather(all, experts.fixedFirstTokens, config.topK * sizeof(int32_t), stream);
  const hetcclSort sort{.keys = keys,
                        .places = part(placePart),
                        .counts = part(countPart),
                        .fault = reinterpret_cast<uint32_t*>(experts.faultPage.data()),
                        .entries = static_cast<int32_t>(entries_),
                        .keyLimit = experts.firstExperts.back(),
                        .first = experts.firstOwn(),
                        .buckets = config.experts,
                        .capacity = static_cast<int32_t>(config.capacity)};
  device.sort(sort, stream);
}

void TokenRoute::routeOnHost(const int32_t* choices, const float* weights, hetcclStream_t stream) {
  Experts& experts = *experts_;
  Communicator& communicator = experts.communicator;
  if (experts.device->captureId(stream) != 0)
    throw Error(hetcclInvalidUsage, "a graph can capture a route only with fixed sizes, on a device with row kernels");
  communicator.synchronize(stream);
  const std::vector<size_t> firstTokens = experts.fixed() ? experts.fixedFirstTokens : gatherTokenCounts(stream);
  const size_t topK = experts.config.topK;
  entries_ = firstTokens.back() * topK;
  hostTables_.resize(countPart * entries_ + experts.config.experts + 1);
  tables_ = hostTables_.data();

  std::vector<int32_t> keys(entries_ + 1, -1);  // Never empty, so that it has an address.
  const size_t own = firstTokens[communicator.rank()] * topK;
  experts.device->copy(&keys[own], choices, tokens_ * topK * sizeof(int32_t), stream);
  experts.device->copy(part(weightPart) + own, weights, tokens_ * topK * sizeof(float), stream);
  for (int32_t* all : {keys.data(), part(weightPart)})
    experts.allGather(all, firstTokens, topK * sizeof(int32_t), stream);
  communicator.synchronize(stream);
  sortOnHost(keys, firstTokens);

  if (!experts.fixed()) {
    const auto destinations = [&](size_t token, std::vector<char>& wanted) {
      for (const int32_t expert : std::span(keys).subspan(token * topK, topK)) {
        if (expert >= 0) wanted[experts.owners[expert]] = 1;
      }
    };
    exactSchedule_ = scheduleTokens(communicator.job(), communicator.rank(), firstTokens, experts.chunk, destinations);
  }
  deviceTables_ = experts.upload(hostTables_, stream);
  deviceWords_ = experts.upload(schedule().words, stream);
  tables_ = deviceTables_ ? wordsIn(deviceTables_) : hostTables_.data();
  words_ = deviceWords_ ? wordsIn(deviceWords_) : schedule().words.data();
}

std::vector<size_t> TokenRoute::gatherTokenCounts(hetcclStream_t stream) const {
  Communicator& communicator = experts_->communicator;
  std::vector<size_t> ranks(communicator.size() + 1);
  std::iota(ranks.begin(), ranks.end(), 0);
  std::vector<size_t> firsts(ranks.size(), tokens_);
  experts_->allGather(firsts.data(), ranks, sizeof(size_t), stream);
  communicator.synchronize(stream);
  size_t total = 0;
  for (size_t& first : firsts) first = std::exchange(total, total + first);
  return firsts;
}

void TokenRoute::sortOnHost(const std::vector<int32_t>& keys, const std::vector<size_t>& firstTokens) {
  const Experts& experts = *experts_;
  const hetcclMoeConfig_t& config = experts.config;
  int32_t* counts = part(countPart);
  for (size_t entry = 0; entry < entries_; ++entry) {
    const int32_t expert = keys[entry];
    if (expert < -1 || expert >= experts.firstExperts.back()) {
      const size_t token = entry / config.topK;
      const size_t rank = std::ranges::upper_bound(firstTokens, token) - firstTokens.begin() - 1;
      experts.fail({hetcclInvalidArgument, "token {} of rank {} chose expert {}, but there are {}",
                    token - firstTokens[rank], rank, expert, experts.firstExperts.back()});
    }
    const int32_t local = expert - experts.firstOwn();
    part(placePart)[entry] = local >= 0 && local < config.experts ? counts[local]++ : -1;
    part(choicePart)[entry] = static_cast<int32_t>(entry % config.topK);
  }

  std::vector<int32_t> firstRows;
  rows_ = 0;
  for (int local = 0; local < config.experts; ++local) {
    if (experts.fixed() && static_cast<size_t>(counts[local]) > config.capacity) {
      experts.fail({hetcclInvalidUsage, "expert {} was chosen {} times, but its capacity is {}",
                    experts.firstOwn() + local, counts[local], config.capacity});
    }
    firstRows.push_back(static_cast<int32_t>(rows_));
    rows_ += experts.fixed() ? config.capacity : counts[local];
  }
  for (size_t entry = 0; entry < entries_; ++entry) {
    if (part(placePart)[entry] >= 0) part(placePart)[entry] += firstRows[keys[entry] - experts.firstOwn()];
  }
}

void TokenRoute::describe(int32_t* counts, float* weights, int32_t* choices, hetcclStream_t stream) const {
  const Experts& experts = *experts_;
  const size_t countBytes = counts != nullptr ? experts.config.experts * sizeof(int32_t) : 0;
  int32_t* numbers = experts.sortsOnDevice() ? wordsIn(experts.padding) + experts.config.maxTokens * experts.config.topK
                                             : part(choicePart);
  if (!experts.mover.hasKernels()) experts.communicator.synchronize(stream);
  experts.device->copy(counts, part(countPart), countBytes, stream);
  for (const auto& [from, to] : {std::pair<void*, void*>(part(weightPart), weights), {numbers, choices}}) {
    if (to != nullptr)
      experts.mover.run({from, to, entries_, sizeof(int32_t), part(placePart), nullptr, nullptr, 1}, stream);
  }
  if (!experts.mover.hasKernels()) experts.device->drain(stream);  // The copies read this route's host memory.
}

}  // namespace hetccl
