#include "native.hpp"

#include "../types.hpp"

namespace hetccl::pytorch {
namespace {

c10d::ReduceOp vendorOp(hetcclRedOp_t op) {
  using c10d::ReduceOp;
  constexpr std::array ops{ReduceOp::SUM, ReduceOp::PRODUCT, ReduceOp::MAX, ReduceOp::MIN};
  return ops.at(op);
}

/// `output` already holds the input if the call works in place.
WorkPtr startNative(c10d::Backend& backend, const hetcclNativeCall& call, Tensor input, Tensor output) {
  Tensors inPlace{output};
  switch (call.kind) {
    case hetcclNativeAllReduce: return backend.allreduce(inPlace, {.reduceOp = vendorOp(call.op)});
    case hetcclNativeReduce: return backend.reduce(inPlace, {.reduceOp = vendorOp(call.op), .rootRank = call.peer});
    case hetcclNativeBroadcast: return backend.broadcast(inPlace, {.rootRank = call.peer});
    case hetcclNativeAllGather: return backend._allgather_base(output, input);
    case hetcclNativeReduceScatter: return backend._reduce_scatter_base(output, input, {.reduceOp = vendorOp(call.op)});
    default: raise("the vendor's backend was asked for a call that it does not offer");
  }
}

}  // namespace

hetcclNativeInfo NativeGroup::describe(const Vendor& vendor) {
  if (vendor.name.empty()) raise("PyTorch has no distributed backend for this device");
  hetcclNativeInfo info{};
  vendor.name.copy(info.name, sizeof info.name - 1);
  info.idBytes = sizeof(uint64_t);
  info.types = bitSet({hetcclUint8, hetcclInt32, hetcclFloat16, hetcclBfloat16, hetcclFloat32});
  info.ops = bitSet({hetcclSum, hetcclProd, hetcclMax, hetcclMin});
  info.kinds = bitSet({hetcclNativeAllReduce, hetcclNativeReduce, hetcclNativeReduceScatter, hetcclNativeAllGather,
                       hetcclNativeBroadcast});
  return info;
}

void NativeGroup::run(const hetcclNativeCall& call, const OwnStream& stream) {
  const bool gathers = call.kind == hetcclNativeAllGather;
  const bool scatters = call.kind == hetcclNativeReduceScatter;
  const bool isRoot = call.peer == backend_->getRank();
  const bool reads = call.kind != hetcclNativeBroadcast || isRoot;
  const bool writes = call.kind != hetcclNativeReduce || isRoot;
  const at::ScalarType type = scalarTypes.at(call.type);
  const size_t ranks = backend_->getSize();
  const size_t outputCount = gathers ? call.count * ranks : call.count;

  const Tensor input = reads ? memory_.load(call.input, scatters ? call.count * ranks : call.count, type) : Tensor();
  const Tensor output = writes ? memory_.load(call.output, outputCount, type) : at::empty_like(input);
  if (reads && !gathers && !scatters && input.data_ptr() != output.data_ptr()) output.copy_(input);
  stream.synchronize();

  const auto ended = caller_.run([backend = backend_, device = memory_.device(), call, input, output] {
    const OwnStream own(device);
    startNative(*backend, call, input, output)->wait();
    own.synchronize();
  });
  while (!isReady(ended, milliseconds(10))) {
    if (aborted_) raise("the vendor's backend was aborted");
  }
  ended.get();
  if (writes) memory_.store(call.output, output);
}

void NativeGroup::close(bool abort) {
  aborted_ = abort;
  if (abort) {
    backend_->abort();
  } else {
    caller_.drain();
    backend_->shutdown();
  }
}

}  // namespace hetccl::pytorch
