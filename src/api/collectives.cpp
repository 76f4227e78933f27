#include <algorithm>
#include <cstring>

#include "algorithms/algorithm.hpp"
#include "api/boundary.hpp"

namespace hetccl {
namespace {

/// What the calls have in common, as the user gave it.
struct Arguments {
  const void* sendbuff;
  void* recvbuff;
  size_t count;
  const hetcclDataType_t& datatype;
  const hetcclRedOp_t& op;
  int root;
  hetcclComm_t comm;
  hetcclStream_t stream;
};

[[noreturn]] void refuseCount(size_t count, const char* name, size_t most) {
  throw Error(hetcclInvalidArgument, "{} is {}, but may be at most {} elements", name, count, most);
}

inline size_t checkedCount(size_t count, const char* name = "count", size_t most = maxCount) {
  if (count > most) [[unlikely]]
    refuseCount(count, name, most);
  return count;
}

const hetcclComm::PreMulSum& preMulSumOf(hetcclComm_t comm, int op) {
  const auto found = comm->operators.find(op);
  if (found == comm->operators.end())
    throw Error(hetcclInvalidArgument, "op {} is no operator of this communicator", op);
  return found->second;
}

Request requestFor(Collective collective, const Arguments& given) {
  Communicator& communicator = communicatorOf(given.comm);
  const hetcclDataType_t type = checkedType(given.datatype);
  const int op = numberOf(given.op);
  const bool builtIn = op >= 0 && op < hetcclNumOps;
  Scalar scalar;
  if (!builtIn) {
    const hetcclComm::PreMulSum& made = preMulSumOf(given.comm, op);
    if (made.type != type)
      throw Error(hetcclInvalidArgument, "op was made for the datatype {}", dataTypes[made.type].name);
    scalar = made.scalar;
  }
  const Signature signature(collective, checkedCount(given.count), type, builtIn ? given.op : preMulSum,
                            within(given.root, 0, communicator.size() - 1, "root"));
  return {&communicator, {signature}, given.sendbuff, given.recvbuff, communicator.streamFor(given.stream), scalar};
}

bool ascend(const std::vector<Extent>& blocks) {
  size_t end = 0;
  for (const Extent& block : blocks) {
    if (block.bytes > 0 && block.offset < std::exchange(end, block.end())) return false;
  }
  return true;
}

/// The blocks of an alltoAllV may lie among each other, but none may overlap one that is written.
void checkBlocks(const Request& request) {
  if (!request.inPlace && ascend(request.call.receives)) return;
  std::vector<std::pair<Extent, bool>> blocks;
  for (Rank rank = 0; rank < request.communicator->size(); ++rank) {
    const Extent& sent = request.call.sends[rank];
    const Extent& received = request.call.receives[rank];
    if (sent.bytes > 0) blocks.push_back({{reinterpret_cast<size_t>(request.input) + sent.offset, sent.bytes}, false});
    if (received.bytes > 0)
      blocks.push_back({{reinterpret_cast<size_t>(request.output) + received.offset, received.bytes}, true});
  }
  std::ranges::sort(blocks, {}, [](const auto& block) { return block.first.offset; });
  size_t anyEnd = 0;
  size_t writtenEnd = 0;
  for (const auto& [block, written] : blocks) {
    if (block.offset < (written ? anyEnd : writtenEnd))
      throw Error(hetcclInvalidArgument, "a block of recv overlaps another block");
    anyEnd = std::max(anyEnd, block.end());
    if (written) writtenEnd = block.end();
  }
}

void issue(Request& request) {
  Communicator& communicator = *request.communicator;
  const Collective collective = request.call.collective();
  const Buffers& buffers = request.buffers = request.buffersOn(communicator.rank(), communicator.size());
  if (buffers.inputBytes > 0) required(request.input, "sendbuff");
  if (buffers.outputBytes > 0) required(request.output, "recvbuff");

  request.inPlace = buffers.overlap(request.input, request.output);
  if (collective == Collective::alltoAllV) {
    checkBlocks(request);
  } else if (!buffers.accept(request.input, request.output)) {
    throw Error(hetcclInvalidArgument, "sendbuff and recvbuff overlap, and not in a way that makes this call in place");
  }

  const bool toSelf = request.kind != Request::Kind::collective && request.peer == communicator.rank();
  const bool relayed = collective == Collective::alltoAllV && needsCountMatrix(communicator.job());
  if (Group::openOnThisThread() != nullptr || toSelf || relayed || !communicator.blocks(request) ||
      !communicator.proxyIdle())
    return Group::ofThisThread().add(std::move(request));
  communicator.run(request);
}

/// Most blocking calls are like a recent one, whose arguments were found good. This runs such a one, or says no.
[[gnu::always_inline]] inline bool repeat(Collective collective, Request::Kind kind, int peer, const Arguments& given) {
  const auto below = [](int value, int limit) { return static_cast<unsigned>(value) < static_cast<unsigned>(limit); };
  if (given.comm == nullptr || given.stream != nullptr) return false;
  Communicator& communicator = *given.comm->communicator;
  if (kind != Request::Kind::collective && (!below(peer, maxRanks) || peer == communicator.rank())) return false;
  const bool fitsSignature = given.count <= maxCount && below(numberOf(given.datatype), hetcclNumTypes) &&
                             below(numberOf(given.op), hetcclNumOps) && below(given.root, maxRanks);
  if (!fitsSignature) return false;
  const Signature signature(collective, given.count, given.datatype, given.op, given.root);
  const Repetition call{&communicator, signature, given.sendbuff, given.recvbuff, kind, peer};
  Group* group = Group::openOnThisThread();
  return group != nullptr ? group->addIfBrief(call) : communicator.runAgain(call);
}

[[gnu::noinline, gnu::flatten]] void issueAfresh(Collective collective, Request::Kind kind, int peer,
                                                 const Arguments& given) {
  Request request = requestFor(collective, given);
  request.kind = kind;
  request.peer = within(peer, 0, request.communicator->size() - 1, "peer");
  issue(request);
}

[[gnu::always_inline]] inline hetcclResult_t even(const char* function, Collective collective, const Arguments& given,
                                                  Request::Kind kind = Request::Kind::collective, int peer = 0) {
  return guarded(
      function, [&]() __attribute__((always_inline)) {
        if (!repeat(collective, kind, peer, given)) issueAfresh(collective, kind, peer, given);
      });
}

/// Gives `list` the memory of `spare`, for as long as the result lives.
auto lend(std::vector<Extent>& spare, std::vector<Extent>& list) {
  spare.clear();
  list.swap(spare);
  return ScopeExit([&] { list.swap(spare); });
}

hetcclResult_t uneven(const char* function, Collective collective, const size_t* counts, const Arguments& given) {
  return guarded(function, [&] {
    Request request = requestFor(collective, given);
    const size_t element = sizeOf(given.datatype);
    const auto lent = lend(given.comm->lists.shares, request.call.shares);
    size_t total = 0;
    uint64_t digest = 0;  // It stands for the counts in the signature.
    for (const size_t count : std::span(required(counts, "counts"), request.communicator->size())) {
      request.call.shares.push_back({total * element, checkedCount(count, "one of counts") * element});
      total = checkedCount(total + count, "the sum of counts");
      digest = std::rotl((digest ^ count) * 0x9e3779b97f4a7c15, 29) + 1;
    }
    request.call.signature = request.call.signature.withCount(digest % maxCount);
    issue(request);
  });
}

void listBlocks(std::vector<Extent>& blocks, const size_t* counts, const size_t* offsets, int size,
                hetcclDataType_t type) {
  constexpr size_t farthest = size_t{1} << 58;  // The blocks may be separate allocations.
  blocks.resize(size);
  for (int rank = 0; rank < size; ++rank) {
    blocks[rank] = {checkedCount(counts[rank] > 0 ? offsets[rank] : 0, "an offset", farthest) * sizeOf(type),
                    checkedCount(counts[rank], "a count") * sizeOf(type)};
  }
}

}  // namespace
}  // namespace hetccl

using namespace hetccl;

hetcclResult_t hetcclAllReduce(const void* sendbuff, void* recvbuff, size_t count, hetcclDataType_t datatype,
                               hetcclRedOp_t op, hetcclComm_t comm, hetcclStream_t stream) {
  return even(__func__, Collective::allReduce, {sendbuff, recvbuff, count, datatype, op, 0, comm, stream});
}

hetcclResult_t hetcclReduce(const void* sendbuff, void* recvbuff, size_t count, hetcclDataType_t datatype,
                            hetcclRedOp_t op, int root, hetcclComm_t comm, hetcclStream_t stream) {
  return even(__func__, Collective::reduce, {sendbuff, recvbuff, count, datatype, op, root, comm, stream});
}

hetcclResult_t hetcclBroadcast(const void* sendbuff, void* recvbuff, size_t count, hetcclDataType_t datatype, int root,
                               hetcclComm_t comm, hetcclStream_t stream) {
  return even(__func__, Collective::broadcast, {sendbuff, recvbuff, count, datatype, hetcclSum, root, comm, stream});
}

hetcclResult_t hetcclReduceScatter(const void* sendbuff, void* recvbuff, size_t recvcount, hetcclDataType_t datatype,
                                   hetcclRedOp_t op, hetcclComm_t comm, hetcclStream_t stream) {
  return even(__func__, Collective::reduceScatter, {sendbuff, recvbuff, recvcount, datatype, op, 0, comm, stream});
}

hetcclResult_t hetcclAllGather(const void* sendbuff, void* recvbuff, size_t sendcount, hetcclDataType_t datatype,
                               hetcclComm_t comm, hetcclStream_t stream) {
  return even(__func__, Collective::allGather, {sendbuff, recvbuff, sendcount, datatype, hetcclSum, 0, comm, stream});
}

hetcclResult_t hetcclReduceScatterv(const void* sendbuff, void* recvbuff, const size_t* counts,
                                    hetcclDataType_t datatype, hetcclRedOp_t op, hetcclComm_t comm,
                                    hetcclStream_t stream) {
  return uneven(__func__, Collective::reduceScatterV, counts, {sendbuff, recvbuff, 0, datatype, op, 0, comm, stream});
}

hetcclResult_t hetcclAllGatherv(const void* sendbuff, void* recvbuff, const size_t* counts, hetcclDataType_t datatype,
                                hetcclComm_t comm, hetcclStream_t stream) {
  return uneven(__func__, Collective::allGatherV, counts,
                {sendbuff, recvbuff, 0, datatype, hetcclSum, 0, comm, stream});
}

hetcclResult_t hetcclGather(const void* sendbuff, void* recvbuff, size_t count, hetcclDataType_t datatype, int root,
                            hetcclComm_t comm, hetcclStream_t stream) {
  return even(__func__, Collective::gather, {sendbuff, recvbuff, count, datatype, hetcclSum, root, comm, stream});
}

hetcclResult_t hetcclScatter(const void* sendbuff, void* recvbuff, size_t count, hetcclDataType_t datatype, int root,
                             hetcclComm_t comm, hetcclStream_t stream) {
  return even(__func__, Collective::scatter, {sendbuff, recvbuff, count, datatype, hetcclSum, root, comm, stream});
}

hetcclResult_t hetcclAlltoAll(const void* sendbuff, void* recvbuff, size_t count, hetcclDataType_t datatype,
                              hetcclComm_t comm, hetcclStream_t stream) {
  return even(__func__, Collective::alltoAll, {sendbuff, recvbuff, count, datatype, hetcclSum, 0, comm, stream});
}

hetcclResult_t hetcclAlltoAllv(const void* send, const size_t* sendCounts, const size_t* sendOffsets, void* recv,
                               const size_t* recvCounts, const size_t* recvOffsets, hetcclDataType_t type,
                               hetcclComm_t comm, hetcclStream_t stream) {
  return guarded(__func__, [&] {
    Request request = requestFor(Collective::alltoAllV, {send, recv, 0, type, hetcclSum, 0, comm, stream});
    const int size = request.communicator->size();
    const Rank self = request.communicator->rank();
    Call& call = request.call;
    const auto lentSends = lend(comm->lists.sends, call.sends);
    const auto lentReceives = lend(comm->lists.receives, call.receives);
    listBlocks(call.sends, required(sendCounts, "sendCounts"), required(sendOffsets, "sendOffsets"), size, type);
    listBlocks(call.receives, required(recvCounts, "recvCounts"), required(recvOffsets, "recvOffsets"), size, type);
    if (sendCounts[self] != recvCounts[self]) {
      throw Error(hetcclInvalidArgument, "for this rank itself, sendCounts has {} but recvCounts has {}",
                  sendCounts[self], recvCounts[self]);
    }
    issue(request);
  });
}

hetcclResult_t hetcclBarrier(hetcclComm_t comm, hetcclStream_t stream) {
  return even(__func__, Collective::barrier, {nullptr, nullptr, 0, hetcclUint8, hetcclSum, 0, comm, stream});
}

hetcclResult_t hetcclSend(const void* sendbuff, size_t count, hetcclDataType_t datatype, int peer, hetcclComm_t comm,
                          hetcclStream_t stream) {
  return even(__func__, Collective::sendReceive, {sendbuff, nullptr, count, datatype, hetcclSum, 0, comm, stream},
              Request::Kind::send, peer);
}

hetcclResult_t hetcclRecv(void* recvbuff, size_t count, hetcclDataType_t datatype, int peer, hetcclComm_t comm,
                          hetcclStream_t stream) {
  return even(__func__, Collective::sendReceive, {nullptr, recvbuff, count, datatype, hetcclSum, 0, comm, stream},
              Request::Kind::receive, peer);
}

hetcclResult_t hetcclGroupStart() {
  return guarded(__func__, [] { Group::ofThisThread().start(); });
}

hetcclResult_t hetcclGroupEnd() {
  return guarded(__func__, [] { Group::ofThisThread().end(); });
}

hetcclResult_t hetcclRedOpCreatePreMulSum(hetcclRedOp_t* op, void* scalar, hetcclDataType_t datatype,
                                          hetcclScalarResidence_t residence, hetcclComm_t comm) {
  return guarded(__func__, [&] {
    hetcclComm::PreMulSum made{checkedType(datatype)};
    required(op, "op");
    if (within(numberOf(residence), hetcclScalarDevice, hetcclScalarHostImmediate, "residence") == hetcclScalarDevice) {
      made.scalar.onDevice = required(scalar, "scalar");
    } else {
      std::memcpy(&made.scalar.bits, required(scalar, "scalar"), sizeOf(datatype));
    }
    int& next = required(comm, "comm")->nextOperator;
    while (!comm->operators.emplace(next, made).second) ++next;
    *op = static_cast<hetcclRedOp_t>(next);
    next = hetcclNumOps + (next + 1 - hetcclNumOps) % (1 << 30);  // A value comes back only after a long time.
  });
}

hetcclResult_t hetcclRedOpDestroy(hetcclRedOp_t op, hetcclComm_t comm) {
  return guarded(__func__, [&] {
    preMulSumOf(required(comm, "comm"), numberOf(op));
    comm->operators.erase(op);
  });
}
