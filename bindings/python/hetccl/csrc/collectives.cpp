#include "backend.hpp"
#include "checks.hpp"
#include "partwise.hpp"
#include "reduction.hpp"
#include "shares.hpp"

namespace hetccl::pytorch {
namespace {

using c10d::OpType;

template <class Options>
Request requestFor(OpType type, const char* title, const Options& options) {
  return {type, title, options.asyncOp, options.timeout};
}

Counts countsOf(const Tensors& parts, size_t perElement) {
  Counts counts;
  for (const Tensor& part : parts) counts.push_back(part.numel() * perElement);
  return counts;
}

bool areEqual(const Counts& counts) { return std::equal(counts.begin() + 1, counts.end(), counts.begin()); }

void addAllGather(Operation& operation, const Tensor& output, const Tensor& input) {
  checkShare(input, output, operation.size());
  const Tensor to = operation.write(output);
  const Buffer from(operation.readBeside(input, to, operation.rank() * input.nbytes()));
  operation.call([from, to = to.data_ptr()](hetcclComm_t comm, hetcclStream_t stream) {
    return hetcclAllGather(from.data, to, from.count, from.type, comm, stream);
  });
}

void addAllGather(Operation& operation, const Tensors& outputs, const Tensor& input) {
  checkParts(outputs, input, operation.size());
  checkShare(input, outputs[operation.rank()], 1);
  if (goesPartwise(operation, outputs)) return addPartwiseAllGather(operation, outputs, input);
  const Tensor to = operation.writeAll(outputs);
  const Buffer from(operation.readBeside(input, to, std::nullopt));
  operation.call([from, to = to.data_ptr(), counts = countsOf(outputs, from.perElement)](hetcclComm_t comm,
                                                                                         hetcclStream_t stream) {
    if (areEqual(counts)) return hetcclAllGather(from.data, to, from.count, from.type, comm, stream);
    return hetcclAllGatherv(from.data, to, counts.data(), from.type, comm, stream);
  });
}

/// `output` is a buffer of the operation. It is undefined off the root.
void addGather(Operation& operation, const Tensor& output, const Tensor& input, int root) {
  const Buffer from(output.defined() ? operation.readBeside(input, output, root * input.nbytes())
                                     : operation.read(input));
  operation.call(
      [from, to = output.defined() ? output.data_ptr() : nullptr, root](hetcclComm_t comm, hetcclStream_t stream) {
        return hetcclGather(from.data, to, from.count, from.type, root, comm, stream);
      });
}

void addReduceScatter(Operation& operation, const Tensor& output, const Tensor& input, const c10d::ReduceOp& op) {
  checkShare(output, input, operation.size());
  const Tensor to = operation.write(output);
  const Tensor from = operation.readBeside(input, to, -operation.rank() * ptrdiff_t(output.nbytes()));
  addReduction(operation, from, to, op, {Delivery::Kind::shares});
}

void addAllReduce(Operation& operation, at::TensorList tensors, const c10d::ReduceOp& op) {
  const Tensor buffer = operation.updateAll(tensors);
  addReduction(operation, buffer, buffer, op, {});
}

/// Whether one call on a packed copy beats a call for each tensor. All ranks give the same answer.
bool isWorthPacking(const Tensors& tensors) {
  constexpr size_t small = 64 << 10;
  return !tensors.empty() && std::all_of(tensors.begin(), tensors.end(), [&](const Tensor& tensor) {
    return tensor.nbytes() <= small && tensor.scalar_type() == tensors[0].scalar_type();
  });
}

/// A list for a partwise exchange with the root alone.
Tensors onlyWith(int root, const Tensor& tensor, int size) {
  Tensors parts(size);
  parts[root] = tensor;
  return parts;
}

}  // namespace

WorkPtr Backend::broadcast(Tensors& tensors, const c10d::BroadcastOptions& options) {
  return run(requestFor(OpType::BROADCAST, "hetccl:broadcast", options), tensors, [&](Operation& operation) {
    const int root = checkedRank(options.rootRank);
    if (root == rank_) operation.addResult(only(tensors));
    const Buffer buffer(root == rank_ ? operation.read(only(tensors)) : operation.write(only(tensors)));
    operation.call([buffer, root](hetcclComm_t comm, hetcclStream_t stream) {
      return hetcclBroadcast(buffer.data, buffer.data, buffer.count, buffer.type, root, comm, stream);
    });
  });
}

WorkPtr Backend::allreduce(Tensors& tensors, const c10d::AllreduceOptions& options) {
  if (!tensors.empty() && tensors[0].is_sparse()) return allreduce_sparse(tensors, options);
  return run(requestFor(OpType::ALLREDUCE, "hetccl:all_reduce", options), tensors,
             [&](Operation& operation) { addAllReduce(operation, only(tensors), options.reduceOp); });
}

WorkPtr Backend::allreduce_coalesced(Tensors& tensors, const c10d::AllreduceCoalescedOptions& options) {
  return run(requestFor(OpType::ALLREDUCE_COALESCED, "hetccl:all_reduce", options), tensors, [&](Operation& operation) {
    if (isWorthPacking(tensors)) return addAllReduce(operation, tensors, options.reduceOp);
    for (const Tensor& tensor : tensors) addAllReduce(operation, tensor, options.reduceOp);
  });
}

WorkPtr Backend::reduce(Tensors& tensors, const c10d::ReduceOptions& options) {
  return run(requestFor(OpType::REDUCE, "hetccl:reduce", options), tensors, [&](Operation& operation) {
    const int root = checkedRank(options.rootRank);
    if (root != rank_) operation.addResult(only(tensors));
    const Tensor buffer = root == rank_ ? operation.update(only(tensors)) : operation.read(only(tensors));
    addReduction(operation, buffer, buffer, options.reduceOp, {Delivery::Kind::root, root});
  });
}

WorkPtr Backend::allgather(std::vector<Tensors>& outputs, Tensors& inputs, const c10d::AllgatherOptions& options) {
  return run(requestFor(OpType::ALLGATHER, "hetccl:all_gather", options), inputs,
             [&](Operation& operation) { addAllGather(operation, only(outputs), only(inputs)); });
}

WorkPtr Backend::_allgather_base(Tensor& output, Tensor& input, const c10d::AllgatherOptions& options) {
  return run(requestFor(OpType::_ALLGATHER_BASE, "hetccl:all_gather", options), input,
             [&](Operation& operation) { addAllGather(operation, output, input); });
}

WorkPtr Backend::allgather_coalesced(std::vector<Tensors>& outputs, Tensors& inputs,
                                     const c10d::AllgatherOptions& options) {
  return run(requestFor(OpType::ALLGATHER_COALESCED, "hetccl:all_gather", options), inputs, [&](Operation& operation) {
    for (const Tensors& ofRank : outputs) checkLength(ofRank.size(), inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) {
      Tensors column;
      for (const Tensors& ofRank : outputs) column.push_back(ofRank[i]);
      addAllGather(operation, column, inputs[i]);
    }
  });
}

WorkPtr Backend::allgather_into_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                                 const c10d::AllgatherOptions& options) {
  return run(requestFor(OpType::COALESCED, "hetccl:all_gather", options), inputs, [&](Operation& operation) {
    checkLength(outputs.size(), inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) addAllGather(operation, outputs[i], inputs[i]);
  });
}

WorkPtr Backend::gather(std::vector<Tensors>& outputs, Tensors& inputs, const c10d::GatherOptions& options) {
  return run(requestFor(OpType::GATHER, "hetccl:gather", options), inputs, [&](Operation& operation) {
    const int root = checkedRank(options.rootRank);
    const Tensor& input = only(inputs);
    const Tensors parts = root == rank_ ? equalParts(outputs, input, size_) : Tensors(size_);
    if (goesPartwise(operation, input.nbytes())) {
      return addPartwiseExchange(operation, parts, onlyWith(root, input, size_), input.scalar_type());
    }
    addGather(operation, root == rank_ ? operation.writeAll(parts) : Tensor(), input, root);
  });
}

WorkPtr Backend::gather_into_tensor(Tensor& output, Tensor& input, const c10d::GatherOptions& options) {
  return run(requestFor(OpType::GATHER, "hetccl:gather", options), input, [&](Operation& operation) {
    const int root = checkedRank(options.rootRank);
    if (root == rank_) checkShare(input, output, size_);
    addGather(operation, root == rank_ ? operation.write(output) : Tensor(), input, root);
  });
}

WorkPtr Backend::scatter(Tensors& outputs, std::vector<Tensors>& inputs, const c10d::ScatterOptions& options) {
  const at::TensorList profiled = inputs.empty() ? at::TensorList() : inputs[0];
  return run(requestFor(OpType::SCATTER, "hetccl:scatter", options), profiled, [&](Operation& operation) {
    const int root = checkedRank(options.rootRank);
    const Tensor& output = only(outputs);
    const Tensors parts = root == rank_ ? equalParts(inputs, output, size_) : Tensors(size_);
    if (goesPartwise(operation, output.nbytes())) {
      return addPartwiseExchange(operation, onlyWith(root, output, size_), parts, output.scalar_type());
    }
    const Tensor to = operation.write(output);
    const void* from = nullptr;
    if (root == rank_)
      from = operation.keepApart(operation.readAll(parts), to, -root * ptrdiff_t(to.nbytes())).data_ptr();
    operation.call([from, to = Buffer(to), root](hetcclComm_t comm, hetcclStream_t stream) {
      return hetcclScatter(from, to.data, to.count, to.type, root, comm, stream);
    });
  });
}

WorkPtr Backend::reduce_scatter(Tensors& outputs, std::vector<Tensors>& inputs,
                                const c10d::ReduceScatterOptions& options) {
  return run(requestFor(OpType::REDUCE_SCATTER, "hetccl:reduce_scatter", options), outputs, [&](Operation& operation) {
    checkParts(only(inputs), only(outputs), size_);
    checkShare(outputs[0], inputs[0][rank_], 1);
    if (goesPartwise(operation, inputs[0]))
      return addPartwiseReduceScatter(operation, outputs[0], inputs[0], options.reduceOp);
    const Tensor to = operation.write(outputs[0]);
    const Tensor from = operation.keepApart(operation.readAll(inputs[0]), to, std::nullopt);
    const Counts shares = countsOf(inputs[0], 1);
    addReduction(operation, from, to, options.reduceOp,
                 {Delivery::Kind::shares, 0, areEqual(shares) ? Counts() : shares});
  });
}

WorkPtr Backend::_reduce_scatter_base(Tensor& output, Tensor& input, const c10d::ReduceScatterOptions& options) {
  return run(requestFor(OpType::_REDUCE_SCATTER_BASE, "hetccl:reduce_scatter", options), input,
             [&](Operation& operation) { addReduceScatter(operation, output, input, options.reduceOp); });
}

WorkPtr Backend::reduce_scatter_tensor_coalesced(Tensors& outputs, Tensors& inputs,
                                                 const c10d::ReduceScatterOptions& options) {
  return run(requestFor(OpType::COALESCED, "hetccl:reduce_scatter", options), inputs, [&](Operation& operation) {
    checkLength(outputs.size(), inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) addReduceScatter(operation, outputs[i], inputs[i], options.reduceOp);
  });
}

WorkPtr Backend::alltoall_base(Tensor& output, Tensor& input, std::vector<int64_t>& outputRows,
                               std::vector<int64_t>& inputRows, const c10d::AllToAllOptions& options) {
  return run(requestFor(OpType::ALLTOALL_BASE, "hetccl:all_to_all", options), input, [&](Operation& operation) {
    checkType(input, output);
    Counts sent = countsOfRows(input, inputRows, size_);
    Counts received = countsOfRows(output, outputRows, size_);
    const Tensor to = operation.write(output);
    const Tensor from = operation.readBeside(input, to, std::nullopt);
    if (!inputRows.empty() || !outputRows.empty()) {
      return addAlltoAllv(operation, {from, std::move(sent)}, {to, std::move(received)});
    }
    checkShare(input, output, 1);
    operation.call([from = Buffer(from), to = to.data_ptr(), size = size_](hetcclComm_t comm, hetcclStream_t stream) {
      return hetcclAlltoAll(from.data, to, from.count / size, from.type, comm, stream);
    });
  });
}

WorkPtr Backend::alltoall(Tensors& outputs, Tensors& inputs, const c10d::AllToAllOptions& options) {
  return run(requestFor(OpType::ALLTOALL, "hetccl:all_to_all", options), inputs, [&](Operation& operation) {
    checkLength(inputs.size(), size_);
    checkParts(inputs, inputs[0], size_);
    checkParts(outputs, inputs[0], size_);
    // Each rank may choose for itself, since both ways are one AlltoAllv.
    if (goesPartwise(operation, inputs) || goesPartwise(operation, outputs)) {
      return addPartwiseExchange(operation, outputs, inputs, inputs[0].scalar_type());
    }
    const Tensor to = operation.writeAll(outputs);
    const Tensor from = operation.keepApart(operation.readAll(inputs), to, std::nullopt);
    addAlltoAllv(operation, {from, countsOf(inputs, 1)}, {to, countsOf(outputs, 1)});
  });
}

}  // namespace hetccl::pytorch
