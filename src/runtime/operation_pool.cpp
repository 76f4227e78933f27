#include "runtime/operation_pool.hpp"

namespace hetccl {
namespace {

constexpr size_t operationsPerMapping = 1024;

}  // namespace

void OperationPool::addFlags() {
  Mapping pages(operationsPerMapping * Gates::flagCount * sizeof(uint32_t));
  Device::Memory pinned = device_.pin(pages.bytes());
  flags_.push_back({std::move(pages), std::move(pinned)});
}

Operation& OperationPool::acquire() {
  if (!free_.empty()) {
    Operation& operation = *free_.back();
    free_.pop_back();
    return operation;
  }
  const size_t index = operations_.size();
  if (index == flags_.size() * operationsPerMapping) addFlags();
  auto* flags = reinterpret_cast<uint32_t*>(flags_.back().pages.data());
  return operations_.emplace_back(Gates(device_, flags + index % operationsPerMapping * Gates::flagCount));
}

void OperationPool::recycle(Operation& operation) {
  if (operation.capture != 0) --captured_;
  operation.plan.reset();
  operation.bounce.reset();
  operation.dropped.reset();
  operation.capture = operation.gateCount = 0;
  operation.finished.store(false, std::memory_order_relaxed);
  free_.push_back(&operation);
}

void OperationPool::collectFrom(Proxy& proxy) {
  proxy.collect(ended_);
  for (Operation* operation : ended_) recycle(*operation);
  ended_.clear();
}

}  // namespace hetccl
