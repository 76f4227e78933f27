#include "reduction.hpp"

#include <numeric>

#include "types.hpp"

namespace hetccl::pytorch {
namespace {

using c10d::ReduceOp;

/// A reduction of a type that hetccl has.
struct DirectReduction {
  Buffer input;
  Buffer output;
  Delivery delivery;

  hetcclResult_t operator()(hetcclRedOp_t op, hetcclComm_t comm, hetcclStream_t stream) const {
    if (delivery.kind == Delivery::Kind::everyone) {
      return hetcclAllReduce(input.data, output.data, input.count, input.type, op, comm, stream);
    }
    if (delivery.kind == Delivery::Kind::root) {
      return hetcclReduce(input.data, output.data, input.count, input.type, op, delivery.root, comm, stream);
    }
    if (delivery.shares.empty()) {
      return hetcclReduceScatter(input.data, output.data, output.count, input.type, op, comm, stream);
    }
    return hetcclReduceScatterv(input.data, output.data, delivery.shares.data(), input.type, op, comm, stream);
  }
};

hetcclRedOp_t arithmeticOp(ReduceOp::RedOpType op) {
  switch (op) {
    case ReduceOp::SUM: return hetcclSum;
    case ReduceOp::AVG: return hetcclAvg;
    case ReduceOp::PRODUCT: return hetcclProd;
    case ReduceOp::MIN: return hetcclMin;
    case ReduceOp::MAX: return hetcclMax;
    default: C10_THROW_ERROR(ValueError, "hetccl: unknown reduction operator");
  }
}

/// On the bytes 0 and 1, these give what PyTorch's operators give on bool.
ReduceOp::RedOpType booleanOp(ReduceOp::RedOpType op) {
  TORCH_CHECK_TYPE(op != ReduceOp::AVG && op != ReduceOp::PREMUL_SUM, "hetccl: bool cannot be averaged or scaled");
  return op == ReduceOp::SUM || op == ReduceOp::MAX || op == ReduceOp::BOR ? ReduceOp::MAX : ReduceOp::MIN;
}

void addScaledSum(Operation& operation, DirectReduction reduction, const ReduceOp& op, at::ScalarType type) {
  const auto* supplement = dynamic_cast<const c10d::NCCLPreMulSumSupplement*>(op.supplement_.get());
  TORCH_CHECK_VALUE(supplement != nullptr, "hetccl: PREMUL_SUM has no factor");
  TORCH_CHECK_TYPE(c10::isFloatingType(type), "hetccl: PREMUL_SUM needs a floating-point tensor, not ", type);
  const bool onDevice = supplement->tensor_factor.defined() && operation.onDevice();
  Tensor factor = supplement->tensor_factor.defined() ? operation.read(supplement->tensor_factor.to(type))
                                                      : at::scalar_tensor(supplement->double_factor, type);
  operation.call([=, reduction = std::move(reduction)](hetcclComm_t comm, hetcclStream_t stream) {
    hetcclRedOp_t scaled = hetcclSum;
    const auto residence = onDevice ? hetcclScalarDevice : hetcclScalarHostImmediate;
    hetcclResult_t result =
        hetcclRedOpCreatePreMulSum(&scaled, factor.data_ptr(), reduction.input.type, residence, comm);
    if (result != hetcclSuccess) return result;
    result = reduction(scaled, comm, stream);
    hetcclRedOpDestroy(scaled, comm);
    return result;
  });
}

/// hetccl has no bitwise operators, so every rank gathers all inputs and folds the part that it needs.
void addBitwise(Operation& operation, const Tensor& input, const Tensor& output, ReduceOp::RedOpType op,
                const Delivery& delivery) {
  TORCH_CHECK_TYPE(c10::isIntegralType(input.scalar_type(), true), "hetccl: bitwise operators need integers, not ",
                   input.scalar_type());
  const int rank = operation.rank();
  const Tensor all = operation.scratch(input.numel() * operation.size(), input.scalar_type());
  operation.call([from = Buffer(input), to = Buffer(all)](hetcclComm_t comm, hetcclStream_t stream) {
    return hetcclAllGather(from.data, to.data, from.count, from.type, comm, stream);
  });
  if (delivery.kind == Delivery::Kind::root && delivery.root != rank) return;

  int64_t start = delivery.kind == Delivery::Kind::shares ? rank * output.numel() : 0;
  if (!delivery.shares.empty()) start = std::reduce(delivery.shares.begin(), delivery.shares.begin() + rank);
  const Tensor rows = all.view({operation.size(), input.numel()}).narrow(1, start, output.numel());
  operation.afterwards([rows, op, result = output.view({output.numel()})] {
    result.copy_(rows[0]);
    for (int64_t row = 1; row < rows.size(0); ++row) {
      if (op == ReduceOp::BAND) result.bitwise_and_(rows[row]);
      if (op == ReduceOp::BOR) result.bitwise_or_(rows[row]);
      if (op == ReduceOp::BXOR) result.bitwise_xor_(rows[row]);
    }
  });
}

void addComplex(Operation& operation, const Tensor& input, const Tensor& output, const ReduceOp& op,
                Delivery delivery) {
  TORCH_CHECK_TYPE(op.op_ == ReduceOp::SUM || op.op_ == ReduceOp::AVG || op.op_ == ReduceOp::PREMUL_SUM,
                   "hetccl: complex tensors can only be summed or averaged");
  for (size_t& share : delivery.shares) share *= 2;
  addReduction(operation, at::view_as_real(input), at::view_as_real(output), op, std::move(delivery));
}

/// 16-bit integers are reduced as 32-bit ones.
void addWidened(Operation& operation, const Tensor& input, const Tensor& output, const ReduceOp& op,
                Delivery delivery) {
  const Tensor wideInput = operation.read(input.to(at::kInt));
  const Tensor wideOutput = operation.scratch(output.numel(), at::kInt);
  if (delivery.kind != Delivery::Kind::root || delivery.root == operation.rank()) {
    operation.afterwards([=] { output.copy_(wideOutput.view(output.sizes())); });
  }
  addReduction(operation, wideInput, wideOutput, op, std::move(delivery));
}

}  // namespace

void addReduction(Operation& operation, const Tensor& input, const Tensor& output, const ReduceOp& op,
                  Delivery delivery) {
  const at::ScalarType type = input.scalar_type();
  if (type == at::kBool && op.op_ != ReduceOp::BXOR) {
    return addReduction(operation, input.view(at::kByte), output.view(at::kByte), booleanOp(op), std::move(delivery));
  }
  if (op.op_ == ReduceOp::BAND || op.op_ == ReduceOp::BOR || op.op_ == ReduceOp::BXOR) {
    return addBitwise(operation, input, output, op, delivery);
  }
  if (c10::isComplexType(type)) return addComplex(operation, input, output, op, std::move(delivery));
  if (type == at::kShort || type == at::kUInt16) return addWidened(operation, input, output, op, std::move(delivery));
  TORCH_CHECK_TYPE(dataTypeOf(type).has_value(), "hetccl: tensors of ", type, " cannot be reduced");

  DirectReduction reduction{Buffer(input), Buffer(output), std::move(delivery)};
  if (op.op_ == ReduceOp::PREMUL_SUM) return addScaledSum(operation, std::move(reduction), op, type);
  operation.call([reduction = std::move(reduction), op = arithmeticOp(op)](hetcclComm_t comm, hetcclStream_t stream) {
    return reduction(op, comm, stream);
  });
}

}  // namespace hetccl::pytorch
