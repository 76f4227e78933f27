// Messages between two ranks are matched in order, as in NCCL. A tag other than 0 travels ahead of its message and is
// compared, so that receiving in another order is an error instead of a swap.

#include "backend.hpp"
#include "checks.hpp"
#include "types.hpp"

namespace hetccl::pytorch {
namespace {

/// A type that programs hardly send, so that the library notices a tag where data was expected.
constexpr hetcclDataType_t tagType = hetcclUint32;

void checkTag(const Tensor& received, int tag, int peer) {
  const auto complaint = [&] {
    return c10::str("hetccl: the next message from rank ", peer, " does not have the tag ", tag,
                    ". Messages between two ranks must be received in the order in which they were sent.");
  };
  if (received.is_cuda()) return at::_assert_async(received.eq(tag), complaint());
  TORCH_CHECK(received.item<int>() == tag, complaint());
}

}  // namespace

WorkPtr Backend::send(Tensors& tensors, int peer, int tag) {
  const Request request{c10d::OpType::SEND, "hetccl:send", true, c10d::kUnsetTimeout, peer};
  auto work = run(request, tensors, [&](Operation& operation) {
    checkedRank(peer);
    const Buffer buffer(operation.read(only(tensors)));
    operation.addResult(tensors[0]);
    if (tag != 0) {
      operation.transfer(
          [header = operation.scratch(1, at::kInt).fill_(tag).data_ptr(), peer](
              hetcclComm_t comm, hetcclStream_t stream) { return hetcclSend(header, 1, tagType, peer, comm, stream); });
    }
    operation.transfer([buffer, peer](hetcclComm_t comm, hetcclStream_t stream) {
      return hetcclSend(buffer.data, buffer.count, buffer.type, peer, comm, stream);
    });
  });
  anySource_.noteSend(peer, tensors[0].is_cpu());
  return work;
}

WorkPtr Backend::receive(const Tensor& tensor, int peer, int tag) {
  const Request request{c10d::OpType::RECV, "hetccl:recv", true, c10d::kUnsetTimeout, peer};
  return run(request, tensor, [&](Operation& operation) {
    checkedRank(peer);
    const Buffer buffer(operation.write(tensor));
    if (tag != 0) {
      const Tensor header = operation.scratch(1, at::kInt);
      operation.afterwards([=] { checkTag(header, tag, peer); });
      operation.transfer([header = header.data_ptr(), peer](hetcclComm_t comm, hetcclStream_t stream) {
        return hetcclRecv(header, 1, tagType, peer, comm, stream);
      });
    }
    operation.transfer([buffer, peer](hetcclComm_t comm, hetcclStream_t stream) {
      return hetcclRecv(buffer.data, buffer.count, buffer.type, peer, comm, stream);
    });
  });
}

WorkPtr Backend::recv(Tensors& tensors, int peer, int tag) {
  auto work = receive(only(tensors), peer, tag);
  anySource_.noteReceive(peer);
  return work;
}

WorkPtr Backend::recvAnysource(Tensors& tensors, int tag) {
  const Tensor tensor = only(tensors);
  TORCH_CHECK_VALUE(tensor.is_cpu(), "hetccl: only a CPU tensor can be received from any rank");
  TORCH_CHECK(batcher_ != std::this_thread::get_id(), "hetccl: a receive from any rank cannot be part of a batch");
  Operation operation = begin({c10d::OpType::RECVANYSOURCE, "hetccl:recvAnySource"}, tensors);
  operation.addResult(tensor);
  auto ticket = anySource_.match([this, tensor, tag](int peer) { return receive(tensor, peer, tag); }, timeout_);
  return pending_->add(std::move(operation), std::move(ticket));
}

}  // namespace hetccl::pytorch
