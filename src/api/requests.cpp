#include "api/requests.hpp"

#include <algorithm>

#include "algorithms/algorithm.hpp"

namespace hetccl {
namespace {

/// The lists of this thread's last uneven call, so that the next need not allocate.
thread_local Call spareLists;

/// Gives `list` the memory of `spare`, for as long as the result lives.
auto lend(std::vector<Extent>& spare, std::vector<Extent>& list) {
  spare.clear();
  list.swap(spare);
  return ScopeExit([&] { list.swap(spare); });
}

[[noreturn]] void refuseCount(size_t count, const char* name, size_t most) {
  throw Error(hetcclInvalidArgument, "{} is {}, but may be at most {} elements", name, count, most);
}

inline size_t checkedCount(size_t count, const char* name = "count", size_t most = maxCount) {
  if (count > most) [[unlikely]]
    refuseCount(count, name, most);
  return count;
}

Request requestFor(Collective collective, const Arguments& given) {
  Communicator& communicator = communicatorOf(given.comm);
  const hetcclDataType_t type = checkedType(given.datatype);
  const int op = numberOf(given.op);
  const bool builtIn = op >= 0 && op < hetcclNumOps;
  Scalar scalar;
  if (!builtIn) {
    const hetcclComm::PreMulSum& made = given.comm->preMulSum(op);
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

[[gnu::flatten]] void issueEven(Collective collective, Request::Kind kind, int peer, const Arguments& given) {
  Request request = requestFor(collective, given);
  request.kind = kind;
  request.peer = within(peer, 0, request.communicator->size() - 1, "peer");
  issue(request);
}

[[gnu::flatten]] void issueUneven(Collective collective, const size_t* counts, const Arguments& given) {
  Request request = requestFor(collective, given);
  const size_t element = sizeOf(given.datatype);
  const auto lent = lend(spareLists.shares, request.call.shares);
  size_t total = 0;
  uint64_t digest = 0;  // It stands for the counts in the signature.
  for (const size_t count : std::span(required(counts, "counts"), request.communicator->size())) {
    request.call.shares.push_back({total * element, checkedCount(count, "one of counts") * element});
    total = checkedCount(total + count, "the sum of counts");
    digest = std::rotl((digest ^ count) * 0x9e3779b97f4a7c15, 29) + 1;
  }
  request.call.signature = request.call.signature.withCount(digest % maxCount);
  issue(request);
}

[[gnu::flatten]] void issueAlltoAllV(const Arguments& given, Blocks sends, Blocks receives) {
  Request request = requestFor(Collective::alltoAllV, given);
  const int size = request.communicator->size();
  const Rank self = request.communicator->rank();
  Call& call = request.call;
  const auto lentSends = lend(spareLists.sends, call.sends);
  const auto lentReceives = lend(spareLists.receives, call.receives);
  listBlocks(call.sends, required(sends.counts, "sendCounts"), required(sends.offsets, "sendOffsets"), size,
             given.datatype);
  listBlocks(call.receives, required(receives.counts, "recvCounts"), required(receives.offsets, "recvOffsets"), size,
             given.datatype);
  if (sends.counts[self] != receives.counts[self]) {
    throw Error(hetcclInvalidArgument, "for this rank itself, sendCounts has {} but recvCounts has {}",
                sends.counts[self], receives.counts[self]);
  }
  issue(request);
}

}  // namespace hetccl
