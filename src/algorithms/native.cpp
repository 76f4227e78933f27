#include "algorithms/catalogue.hpp"

namespace hetccl {
namespace {

constexpr bool has(uint32_t mask, int bit) { return (mask >> bit & 1) != 0; }

std::optional<hetcclNativeKind> singleCallFor(Collective collective) {
  switch (collective) {
    case Collective::allReduce: return hetcclNativeAllReduce;
    case Collective::reduce: return hetcclNativeReduce;
    case Collective::broadcast: return hetcclNativeBroadcast;
    case Collective::reduceScatter: return hetcclNativeReduceScatter;
    case Collective::allGather: return hetcclNativeAllGather;
    default: return std::nullopt;
  }
}

Step nativeStep(NativeCall call, std::vector<Operand> inputs, std::vector<Operand> outputs, size_t bytes) {
  return {.inputs = std::move(inputs), .outputs = std::move(outputs), .bytes = bytes, .chunk = bytes, .native = call};
}

/// Gather, Scatter and AlltoAll as one group of the library's sends and receives.
void addExchange(PlanBuilder& plan, const Call& call, Rank self, int size) {
  const bool gathers = call.collective() == Collective::gather;
  const bool scatters = call.collective() == Collective::scatter;
  const auto moves = [&](Rank from, Rank to) { return gathers ? to == call.root() : !scatters || from == call.root(); };
  for (Rank to = 0; to < size; ++to) {
    const Extent block = call.sendBlock(gathers ? 0 : to);
    if (!moves(self, to) || block.bytes == 0) continue;
    plan.add(nativeStep({hetcclNativeSend, 0, to}, {input(block.offset)}, {}, block.bytes));
  }
  for (Rank from = 0; from < size; ++from) {
    const Extent block = call.receiveBlock(scatters ? 0 : from);
    if (!moves(from, self) || block.bytes == 0) continue;
    plan.add(nativeStep({hetcclNativeRecv, 0, from}, {}, {output(block.offset)}, block.bytes));
  }
}

/// Each pair of an alltoAllV has a count of its own to agree on.
void compareCounts(PlanBuilder& plan, const Call& call, Rank self, int size) {
  const size_t element = sizeOf(call.signature.type());
  for (int round = 1; round < size; ++round) {
    const Rank to = (self + round) % size;
    plan.add({.outputs = {peer(to)}, .signedCount = call.sendBlock(to).bytes / element});
  }
  for (int round = 1; round < size; ++round) {
    const Rank from = (self + size - round) % size;
    plan.add({.inputs = {peer(from)}, .signedCount = call.receiveBlock(from).bytes / element});
  }
}

}  // namespace

bool nativeHandles(const Job& job, int cluster, const Call& call) {
  if (!job.native(cluster)) return false;
  const NativeSupport& support = job.topology().clusters[cluster].native;
  const hetcclRedOp_t op = call.signature.op() == hetcclAvg ? hetcclSum : call.signature.op();
  return !call.reduces() || (has(support.types, call.signature.type()) && op != preMulSum && has(support.ops, op));
}

bool nativeExchanges(const Job& job) {
  const uint32_t kinds = job.topology().clusters[0].native.kinds;
  return job.sites().size() == 1 && job.native(0) && has(kinds, hetcclNativeSend) && has(kinds, hetcclNativeRecv);
}

/// The call goes to the vendor's library as it is. Beside it the ranks compare signatures, and the stream goes on only
/// if they agree.
std::optional<Algorithm> wholeNative(const Job& job, const Call& call) {
  if (job.sites().size() > 1 || !nativeHandles(job, 0, call)) return std::nullopt;
  const NativeSupport& support = job.topology().clusters[0].native;
  const std::optional<hetcclNativeKind> kind = singleCallFor(call.collective());
  const bool averages = call.signature.op() == hetcclAvg;
  const bool supported = kind ? has(support.kinds, *kind) : call.shares.empty() && nativeExchanges(job);
  if (!supported || (averages && !has(support.ops, hetcclAvg))) return std::nullopt;

  return Algorithm{"native", [&job, call, kind, averages](Rank self) {
                     PlanBuilder plan;
                     if (call.collective() == Collective::alltoAllV) {
                       compareCounts(plan, call, self, job.size());
                     } else {
                       disseminate(plan, job.sites()[0].ranks, self);
                     }
                     if (kind) {
                       const Buffers buffers = buffersOf(call, self, job.size());
                       plan.add(nativeStep({.kind = *kind, .peer = call.root(), .averages = averages},
                                           std::vector(buffers.inputBytes > 0 ? 1 : 0, input()),
                                           std::vector(buffers.outputBytes > 0 ? 1 : 0, output()), call.bytes()));
                     } else {
                       addExchange(plan, call, self, job.size());
                     }
                     return std::move(plan).build();
                   }};
}

}  // namespace hetccl
