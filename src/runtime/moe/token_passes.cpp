// How rows travel along a route. A combine is a dispatch run backwards, with a sum in place of each copy.

#include "runtime/group.hpp"
#include "runtime/moe/token_route.hpp"

namespace hetccl {

void TokenRoute::dispatch(const void* tokens, void* rows, size_t rowBytes, hetcclStream_t stream) const {
  const Pass pass{const_cast<void*>(tokens), rows, {.rowBytes = rowBytes, .type = hetcclUint8}, stream};
  for (size_t round = 0; round < schedule().rounds.size(); ++round) {
    moveOwn(pass, round);
    moveRelayed(pass, round);
    exchange(pass, round);
    moveKept(pass, round, false);
  }
}

void TokenRoute::combine(const void* rows, void* tokens, size_t hidden, hetcclDataType_t type, bool weighted,
                         hetcclStream_t stream) const {
  const Pass pass{
      tokens, const_cast<void*>(rows), {.rowBytes = hidden * sizeOf(type), .sums = 1, .type = type}, stream};
  for (size_t round = schedule().rounds.size(); round-- > 0;) {
    moveKept(pass, round, weighted);
    exchange(pass, round);
    moveRelayed(pass, round);
    moveOwn(pass, round);
  }
}

/// Between this rank's tokens and the send buffer.
void TokenRoute::moveOwn(const Pass& pass, size_t round) const {
  const TokenSchedule::Round& plan = schedule().rounds[round];
  if (plan.firstToken >= tokens_) return;
  hetcclFan fan = pass.shape;
  fan.rows = static_cast<std::byte*>(pass.tokens) + plan.firstToken * fan.rowBytes;
  fan.scattered = experts_->sendBuffer.get();
  fan.count = std::min(plan.own.count, tokens_ - plan.firstToken);
  fan.table = words_ + plan.own.table;
  fan.width = plan.own.width;
  experts_->mover.run(fan, pass.stream);
}

/// Between the receive buffer of the round before and the send buffer.
void TokenRoute::moveRelayed(const Pass& pass, size_t round) const {
  if (round == 0) return;
  const TokenSchedule::Fan& relayed = schedule().rounds[round].relayed;
  hetcclFan fan = pass.shape;
  fan.rows = experts_->receiveBuffer.get() + schedule().rounds[round - 1].kept * fan.rowBytes;
  fan.scattered = experts_->sendBuffer.get();
  fan.count = relayed.count;
  fan.table = words_ + relayed.table;
  fan.width = relayed.width;
  experts_->mover.run(fan, pass.stream);
}

/// Between the receive buffer and the experts' rows.
void TokenRoute::moveKept(const Pass& pass, size_t round, bool weighted) const {
  const TokenSchedule::Round& plan = schedule().rounds[round];
  hetcclFan fan = pass.shape;
  fan.rows = experts_->receiveBuffer.get();
  fan.scattered = pass.rows;
  fan.count = plan.kept;
  fan.table = part(placePart);
  fan.lines = words_ + plan.lines;
  fan.weights = weighted ? reinterpret_cast<const float*>(part(weightPart)) : nullptr;
  fan.width = experts_->config.topK;
  experts_->mover.run(fan, pass.stream);
}

void TokenRoute::exchange(const Pass& pass, size_t round) const {
  const TokenSchedule::Round& plan = schedule().rounds[round];
  Communicator& communicator = experts_->communicator;
  const size_t rowBytes = pass.shape.rowBytes;
  const auto inBytes = [&](const std::vector<TokenSchedule::Block>& blocks) {
    std::vector<Extent> extents;
    extents.reserve(blocks.size());
    for (const TokenSchedule::Block& block : blocks)
      extents.push_back({block.first * rowBytes, block.count * rowBytes});
    return extents;
  };
  const bool back = pass.shape.sums != 0;
  Request request{.communicator = &communicator,
                  .call = {.signature = {Collective::alltoAllV, 0, pass.shape.type},
                           .sends = inBytes(back ? plan.receives : plan.sends),
                           .receives = inBytes(back ? plan.sends : plan.receives)},
                  .input = (back ? experts_->receiveBuffer : experts_->sendBuffer).get(),
                  .output = (back ? experts_->sendBuffer : experts_->receiveBuffer).get(),
                  .stream = pass.stream,
                  .fault = reinterpret_cast<uint32_t*>(experts_->faultPage.data())};
  request.buffers = buffersOf(request.call, communicator.rank(), communicator.size());
  Group::ofThisThread().add(std::move(request));
}

}  // namespace hetccl
