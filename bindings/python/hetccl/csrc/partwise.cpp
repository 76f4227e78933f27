#include "partwise.hpp"

#include "reduction.hpp"
#include "shares.hpp"

namespace hetccl::pytorch {
namespace {

bool holdsData(const Tensor& part) { return part.defined() && part.numel() > 0; }

uintptr_t startOf(const Tensor& part) { return reinterpret_cast<uintptr_t>(part.data_ptr()); }

Shares sharesWhereTheyLie(const Tensors& parts, at::ScalarType type) {
  Tensor lowest;
  Counts elements;
  for (const Tensor& part : parts) {
    if (holdsData(part) && (!lowest.defined() || startOf(part) < startOf(lowest))) lowest = part;
    elements.push_back(holdsData(part) ? part.numel() : 0);
  }
  Shares shares(lowest.defined() ? lowest : at::empty({0}, type), std::move(elements));
  const size_t unit = c10::elementSize(type) / shares.buffer.perElement;
  for (size_t i = 0; i < parts.size(); ++i) {
    const size_t distance = holdsData(parts[i]) ? startOf(parts[i]) - startOf(lowest) : 0;
    TORCH_CHECK_VALUE(distance % unit == 0, "hetccl: a tensor is not aligned to its type");
    shares.offsets[i] = distance / unit;
  }
  return shares;
}

}  // namespace

bool goesPartwise(const Operation& operation, const Tensors& parts) {
  size_t bytes = 0;
  for (const Tensor& part : parts) bytes += part.nbytes();
  return goesPartwise(operation, bytes / parts.size());
}

void addPartwiseAllGather(Operation& operation, const Tensors& outputs, const Tensor& input) {
  Tensor from = operation.read(input);
  Tensors parts;
  for (int root = 0; root < operation.size(); ++root) {
    parts.push_back(operation.write(outputs[root]));
    from = operation.keepApart(from, parts[root], root == operation.rank() ? std::optional(0) : std::nullopt);
  }
  if (operation.size() == 2) {  // Both directions at once, where broadcasts would take turns.
    Tensors sent(2, from);
    Tensor& own = parts[operation.rank()];
    if (from.data_ptr() == own.data_ptr()) sent[operation.rank()] = own = Tensor();
    return addAlltoAllv(operation, sharesWhereTheyLie(sent, from.scalar_type()),
                        sharesWhereTheyLie(parts, from.scalar_type()));
  }
  for (int root = 0; root < operation.size(); ++root) {
    const Buffer to(parts[root]);
    const void* source = root == operation.rank() ? from.data_ptr() : to.data;
    operation.call([=](hetcclComm_t comm, hetcclStream_t stream) {
      return hetcclBroadcast(source, to.data, to.count, to.type, root, comm, stream);
    });
  }
}

void addPartwiseReduceScatter(Operation& operation, const Tensor& output, const Tensors& inputs,
                              const c10d::ReduceOp& op) {
  const Tensor to = operation.write(output);
  for (int root = 0; root < operation.size(); ++root) {
    const bool mine = root == operation.rank();
    const Tensor from = operation.readBeside(inputs[root], to, mine ? std::optional(0) : std::nullopt);
    addReduction(operation, from, mine ? to : from, op, {Delivery::Kind::root, root});
  }
}

void addPartwiseExchange(Operation& operation, Tensors outputs, Tensors inputs, at::ScalarType type) {
  for (Tensor& output : outputs) {
    if (output.defined()) output = operation.write(output);
  }
  for (Tensor& input : inputs) {
    if (!input.defined()) continue;
    input = operation.read(input);
    for (const Tensor& output : outputs) {
      if (output.defined()) input = operation.keepApart(input, output, std::nullopt);
    }
  }
  addAlltoAllv(operation, sharesWhereTheyLie(inputs, type), sharesWhereTheyLie(outputs, type));
}

}  // namespace hetccl::pytorch
