#include <hetccl/kv.h>

#include <algorithm>

#include "api/boundary.hpp"

namespace hetccl {
namespace {

constexpr size_t mostBlocks = size_t{1} << 24;

size_t boundedProduct(size_t a, size_t b, const char* what) {
  if (b != 0 && a > maxCount / b) throw Error(hetcclInvalidArgument, "{} is more than {} bytes", what, maxCount);
  return a * b;
}

void checkDisjoint(const hetcclPages_t& given, size_t blockReach) {
  std::vector<int64_t> sorted(given.blocks, given.blocks + given.blockCount);
  std::ranges::sort(sorted);
  if (const auto twice = std::ranges::adjacent_find(sorted); twice != sorted.end())
    throw Error(hetcclInvalidArgument, "a receive names block {} twice", *twice);
  // Either the rows lie within their block, or each row is a plane that holds a part of every block.
  const size_t planeReach = (sorted.back() - sorted.front()) * given.blockStride + given.rowBytes;
  const bool rowsInBlocks = given.blockCount == 1 || given.blockStride >= blockReach;
  const bool blocksInRows = given.blockStride >= given.rowBytes && given.rowStride >= planeReach;
  if ((given.rows > 1 && given.rowStride < given.rowBytes) || !(rowsInBlocks || blocksInRows))
    throw Error(hetcclInvalidArgument, "the strides of a receive let its rows overlap");
}

Pages checkedPages(const hetcclPages_t& given, bool written) {
  if (given.blockCount > mostBlocks)
    throw Error(hetcclInvalidArgument, "blockCount is {}, but may be at most {}", given.blockCount, mostBlocks);
  const size_t blockBytes = boundedProduct(given.rows, given.rowBytes, "a block");
  if (boundedProduct(given.blockCount, blockBytes, "the message") == 0) return {};

  Pages pages{{}, given.rows, given.rowStride, given.rowBytes};
  if (given.rowStride == given.rowBytes) pages = {{}, 1, blockBytes, blockBytes};
  auto* base = static_cast<std::byte*>(required(given.base, "base"));
  pages.blocks.reserve(given.blockCount);
  for (const int64_t block : std::span(required(given.blocks, "blocks"), given.blockCount)) {
    if (block < 0) throw Error(hetcclInvalidArgument, "one of blocks is {}", block);
    pages.blocks.push_back(base + boundedProduct(block, given.blockStride, "a block's offset"));
  }
  const size_t lastRow = boundedProduct(given.rows - 1, given.rowStride, "a row's offset");
  if (written) checkDisjoint(given, lastRow + given.rowBytes);
  return pages;
}

void transferPages(Request::Kind kind, const hetcclPages_t* given, int peer, hetcclComm_t comm, hetcclStream_t stream) {
  Communicator& communicator = communicatorOf(comm);
  if (within(peer, 0, communicator.size() - 1, "peer") == communicator.rank())
    throw Error(hetcclInvalidArgument, "peer is this rank itself");
  const bool sends = kind == Request::Kind::send;
  const auto pages = std::make_shared<const Pages>(checkedPages(*required(given, "pages"), !sends));
  const size_t bytes = pages->bytes();
  void* first = bytes > 0 ? pages->blocks[0] : nullptr;
  Group::ofThisThread().add({.communicator = &communicator,
                             .call = {{Collective::sendReceive, bytes, hetcclUint8, hetcclSum, Request::pagedRoot}},
                             .input = first,
                             .output = first,
                             .stream = communicator.streamFor(stream),
                             .kind = kind,
                             .peer = peer,
                             .buffers = {sends ? bytes : 0, sends ? 0 : bytes},
                             .pages = pages});
}

}  // namespace
}  // namespace hetccl

using namespace hetccl;

hetcclResult_t hetcclSendPages(const hetcclPages_t* pages, int peer, hetcclComm_t comm, hetcclStream_t stream) {
  return guarded(__func__, [&] { transferPages(Request::Kind::send, pages, peer, comm, stream); });
}

hetcclResult_t hetcclRecvPages(const hetcclPages_t* pages, int peer, hetcclComm_t comm, hetcclStream_t stream) {
  return guarded(__func__, [&] { transferPages(Request::Kind::receive, pages, peer, comm, stream); });
}
