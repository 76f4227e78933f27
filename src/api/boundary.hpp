#pragma once

#include <map>

#include "runtime/group.hpp"

struct hetcclComm {
  struct PreMulSum {
    hetcclDataType_t type;
    hetccl::Scalar scalar;
  };

  /// Throws unless there is one.
  const PreMulSum& preMulSum(int op) const;

  std::unique_ptr<hetccl::Communicator> communicator;
  std::map<int, PreMulSum> operators;
  int nextOperator = hetcclNumOps;
};

namespace hetccl {

/// In a catch block: keeps the message for hetcclGetLastError, logs it, and returns the code.
hetcclResult_t reportCurrentError(const char* function);
const char* lastError();

/// Runs the body of a function of the C interface.
template <class Body>
[[gnu::always_inline]] inline hetcclResult_t guarded(const char* function, Body body) noexcept {
  try {
    body();
    return hetcclSuccess;
  } catch (...) {
    return reportCurrentError(function);
  }
}

[[noreturn]] void refuseNull(const char* name);
[[noreturn]] void refuseRange(const char* name, long long value, long long first, long long last);

template <class T>
T* required(T* pointer, const char* name) {
  if (pointer == nullptr) [[unlikely]]
    refuseNull(name);
  return pointer;
}

inline int within(int value, int first, int last, const char* name) {
  if (value < first || value > last) [[unlikely]]
    refuseRange(name, value, first, last);
  return value;
}

/// C may pass any int as an enumeration, and to read that as one would be undefined.
template <class Enumeration>
int numberOf(const Enumeration& value) {
  return std::bit_cast<int>(value);
}

inline hetcclDataType_t checkedType(const hetcclDataType_t& type) {
  return static_cast<hetcclDataType_t>(within(numberOf(type), 0, hetcclNumTypes - 1, "datatype"));
}

inline Communicator& communicatorOf(hetcclComm_t comm) { return *required(comm, "comm")->communicator; }

}  // namespace hetccl
