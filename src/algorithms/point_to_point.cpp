#include "algorithms/catalogue.hpp"
#include "algorithms/chunks.hpp"

namespace hetccl {

Plan transferPlan(const Job& job, Rank self, Rank other, bool sends, size_t bytes, size_t slotBytes) {
  if (bytes == 0 || !nativeExchanges(job)) return slotTransferPlan(job, self, other, sends, bytes, slotBytes);
  PlanBuilder plan;
  Step transfer{.bytes = bytes, .chunk = bytes, .native = {{sends ? hetcclNativeSend : hetcclNativeRecv, 0, other}}};
  sends ? transfer.inputs.push_back(input()) : transfer.outputs.push_back(output());
  (sends ? plan.signal(other) : plan.await(other)).add(std::move(transfer));
  return std::move(plan).build();
}

Plan slotTransferPlan(const Job& job, Rank self, Rank other, bool sends, size_t bytes, size_t slotBytes) {
  // The two ends of a ring must cut a message alike. A network link is a stream, so each end suits its own slots.
  const size_t room = job.sharesMemory(self, other) ? job.staging().pairRing : slotBytes;
  PlanBuilder plan(chunkFor(job, bytes, 1, room / 4));
  sends ? plan.send(other, input(), bytes) : plan.receive(other, output(), bytes);
  return std::move(plan).build();
}

}  // namespace hetccl
