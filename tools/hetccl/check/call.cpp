#include "check/call.hpp"

#include <fmt/format.h>

namespace hetccl::checking {
namespace {

/// The size of the share that goes from one rank to another.
size_t shareOf(const Call& call, Rank from, Rank to, int ranks) {
  switch (call.kind) {
    case Kind::reduceScatterv: return call.counts[to];
    case Kind::allGatherv: return call.counts[from];
    case Kind::alltoAllv: return call.counts[static_cast<size_t>(from) * ranks + to];
    default: return call.count;
  }
}

/// Where that share starts, in a buffer that has one for each receiver.
size_t offsetAtSender(const Call& call, Rank from, Rank to, int ranks) {
  if (call.counts.empty()) return to * call.count;
  size_t offset = call.gap;
  for (Rank earlier = 0; earlier < to; ++earlier) offset += shareOf(call, from, earlier, ranks) + call.gap;
  return offset;
}

void layOutShares(Part& part) {
  size_t sent = part.call.gap;
  size_t received = part.call.gap;
  for (Rank peer = 0; peer < part.ranks; ++peer) {
    part.sendOffsets.push_back(sent);
    part.recvOffsets.push_back(received);
    sent += part.sendCounts.emplace_back(shareOf(part.call, part.rank, peer, part.ranks)) + part.call.gap;
    received += part.recvCounts.emplace_back(shareOf(part.call, peer, part.rank, part.ranks)) + part.call.gap;
  }
  part.inputCount = sent;
  part.outputCount = received;
}

void expectOwnShare(Part& part, Rank source) {
  part.outputCount = part.sendCounts[part.rank];
  part.inPlaceOutput = part.sendOffsets[part.rank];
  part.result.push_back({0, part.outputCount, source, part.inPlaceOutput});
}

void expectAllShares(Part& part) {
  const bool personal = part.call.kind == Kind::alltoAll || part.call.kind == Kind::alltoAllv;
  for (Rank peer = 0; peer < part.ranks; ++peer) {
    const size_t sourceOffset = personal ? offsetAtSender(part.call, peer, part.rank, part.ranks) : 0;
    part.result.push_back({part.recvOffsets[peer], part.recvCounts[peer], peer, sourceOffset});
  }
}

hetcclResult_t exchangeOnRing(const Part& part, const void* input, void* output, hetcclComm_t comm,
                              hetcclStream_t stream) {
  const Call& call = part.call;
  hetcclGroupStart();
  const auto sent = hetcclSend(input, call.count, call.type, (part.rank + 1) % part.ranks, comm, stream);
  const auto received = hetcclRecv(output, call.count, call.type, part.result[0].source, comm, stream);
  const auto ended = hetcclGroupEnd();
  return sent ? sent : received ? received : ended;
}

hetcclResult_t pingPong(const Part& part, const void* input, void* output, hetcclComm_t comm, hetcclStream_t stream) {
  const Call& call = part.call;
  const Rank peer = part.rank ^ 1;
  if (peer == part.ranks) return hetcclSuccess;
  const auto turnOf = [&](Rank sender) {
    return sender == part.rank ? hetcclSend(input, call.count, call.type, peer, comm, stream)
                               : hetcclRecv(output, call.count, call.type, peer, comm, stream);
  };
  const hetcclResult_t ping = turnOf(part.rank & ~1);
  return ping ? ping : turnOf(part.rank | 1);
}

}  // namespace

std::string Call::describe() const {
  std::string text = fmt::format("{} of {} {}", infoOf(kind).name, count, dataTypes[type].name);
  if (infoOf(kind).reduces) text += fmt::format(", {}", opNames[op]);
  if (infoOf(kind).rooted) text += fmt::format(", root {}", root);
  if (!counts.empty()) text += fmt::format(", counts {}", fmt::join(counts, " "));
  return text;
}

Call callOfSize(Kind kind, size_t bytes, hetcclDataType_t type, int ranks) {
  Call call{.kind = kind, .count = bytes / sizeOf(type) / (infoOf(kind).inShares ? ranks : 1), .type = type};
  const int rows = kind == Kind::alltoAllv ? ranks : kind == Kind::reduceScatterv || kind == Kind::allGatherv ? 1 : 0;
  for (Rank from = 0; from < rows; ++from) {
    for (Rank to = 0; to < ranks; ++to) {
      const int place = (from + to) % ranks;
      const size_t skew = (place ^ 1) < ranks ? call.count / 2 : 0;
      call.counts.push_back(place % 2 ? call.count - skew : call.count + skew);
    }
  }
  return call;
}

Part::Part(const Call& call, Rank rank, int ranks) : call(call), rank(rank), ranks(ranks) {
  const bool isRoot = rank == call.root;
  const auto expectWhole = [&](Rank source) { result.push_back({0, outputCount = call.count, source, 0}); };
  inputCount = call.count;
  if (infoOf(call.kind).inShares) layOutShares(*this);

  switch (call.kind) {
    case Kind::allReduce: expectWhole(allRanks); break;
    case Kind::reduce:
      if (isRoot) expectWhole(allRanks);
      break;
    case Kind::reduceScatter:
    case Kind::reduceScatterv: expectOwnShare(*this, allRanks); break;
    case Kind::broadcast:
      expectWhole(call.root);
      if (!isRoot) inputCount = 0;
      break;
    case Kind::scatter:
      expectOwnShare(*this, call.root);
      if (!isRoot) inputCount = 0;
      break;
    case Kind::allGather:
    case Kind::allGatherv:
    case Kind::gather:
      inputCount = recvCounts[rank];
      inPlaceInput = recvOffsets[rank];
      if (call.kind != Kind::gather || isRoot) expectAllShares(*this);
      if (result.empty()) outputCount = 0;
      break;
    case Kind::alltoAll:
    case Kind::alltoAllv: expectAllShares(*this); break;
    case Kind::barrier: inputCount = 0; break;
    case Kind::sendRecv: expectWhole((rank + ranks - 1) % ranks); break;
    case Kind::pingPong:
      if ((rank ^ 1) < ranks) expectWhole(rank ^ 1);
      break;
  }
}

hetcclResult_t Part::issue(const void* input, void* output, hetcclRedOp_t op, hetcclComm_t comm,
                           hetcclStream_t stream) const {
  const size_t count = call.count;
  const hetcclDataType_t type = call.type;
  switch (call.kind) {
    case Kind::allReduce: return hetcclAllReduce(input, output, count, type, op, comm, stream);
    case Kind::reduce: return hetcclReduce(input, output, count, type, op, call.root, comm, stream);
    case Kind::reduceScatter: return hetcclReduceScatter(input, output, count, type, op, comm, stream);
    case Kind::reduceScatterv: return hetcclReduceScatterv(input, output, call.counts.data(), type, op, comm, stream);
    case Kind::broadcast: return hetcclBroadcast(input, output, count, type, call.root, comm, stream);
    case Kind::allGather: return hetcclAllGather(input, output, count, type, comm, stream);
    case Kind::allGatherv: return hetcclAllGatherv(input, output, call.counts.data(), type, comm, stream);
    case Kind::gather: return hetcclGather(input, output, count, type, call.root, comm, stream);
    case Kind::scatter: return hetcclScatter(input, output, count, type, call.root, comm, stream);
    case Kind::alltoAll: return hetcclAlltoAll(input, output, count, type, comm, stream);
    case Kind::alltoAllv:
      return hetcclAlltoAllv(input, sendCounts.data(), sendOffsets.data(), output, recvCounts.data(),
                             recvOffsets.data(), type, comm, stream);
    case Kind::barrier: return hetcclBarrier(comm, stream);
    case Kind::sendRecv: return exchangeOnRing(*this, input, output, comm, stream);
    case Kind::pingPong: return pingPong(*this, input, output, comm, stream);
  }
  return hetcclInternalError;
}

}  // namespace hetccl::checking
