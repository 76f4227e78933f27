#include <cstring>

#include "api/boundary.hpp"

using namespace hetccl;

const hetcclComm::PreMulSum& hetcclComm::preMulSum(int op) const {
  const auto found = operators.find(op);
  if (found == operators.end()) throw Error(hetcclInvalidArgument, "op {} is no operator of this communicator", op);
  return found->second;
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
    required(comm, "comm")->preMulSum(numberOf(op));
    comm->operators.erase(op);
  });
}
