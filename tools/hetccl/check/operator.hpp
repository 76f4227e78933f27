#pragma once

#include <hetccl/hetccl.hpp>

#include "check/pattern.hpp"

namespace hetccl::checking {

/// The operator to issue a part with: its call's own, or for preMulSum one with the pattern's scalar.
class Operator {
public:
  Operator(const Part& part, hetcclComm_t comm) : op_(part.call.op), comm_(op_ == preMulSum ? comm : nullptr) {
    Bits scalar = Pattern::scalar(part.call.type, part.rank);
    if (comm_) check(hetcclRedOpCreatePreMulSum(&op_, &scalar, part.call.type, hetcclScalarHostImmediate, comm), comm);
  }
  Operator(const Operator&) = delete;
  Operator& operator=(const Operator&) = delete;
  ~Operator() {
    if (comm_) hetcclRedOpDestroy(op_, comm_);
  }

  hetcclRedOp_t get() const { return op_; }

private:
  hetcclRedOp_t op_;
  hetcclComm_t comm_;
};

}  // namespace hetccl::checking
