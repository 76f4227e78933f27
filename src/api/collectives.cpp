#include "api/requests.hpp"

namespace hetccl {
namespace {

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

[[gnu::always_inline]] inline hetcclResult_t even(const char* function, Collective collective, const Arguments& given,
                                                  Request::Kind kind = Request::Kind::collective, int peer = 0) {
  return guarded(
      function, [&]() __attribute__((always_inline)) {
        if (!repeat(collective, kind, peer, given)) issueEven(collective, kind, peer, given);
      });
}

hetcclResult_t uneven(const char* function, Collective collective, const size_t* counts, const Arguments& given) {
  return guarded(function, [&] { issueUneven(collective, counts, given); });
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
    issueAlltoAllV({send, recv, 0, type, hetcclSum, 0, comm, stream}, {sendCounts, sendOffsets},
                   {recvCounts, recvOffsets});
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
