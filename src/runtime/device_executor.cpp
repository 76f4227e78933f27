#include "runtime/device_executor.hpp"

namespace hetccl {

void DeviceExecutor::start(const Binding& binding, Gates& gates) {
  binding_ = &binding;
  gates_ = &gates;
  issuing_ = retiring_ = Cursor(binding.plan->loops);
  passed_ = 0;
  exchange_.start(binding, issuing_, pools_);
}

bool DeviceExecutor::advance() {
  if (!checkFault()) return false;
  bool moved = false;
  while (retire() || issue()) moved = true;
  // A schedule's bound on fan-in holds only if the senders of its next loop get no credit yet.
  const Plan& plan = *binding_->plan;
  exchange_.grant(plan.concurrency ? issuing_.loop() : plan.loops.data() + plan.loops.size());
  return moved;
}

bool DeviceExecutor::checkFault() const {
  if (binding_->fault == nullptr) return true;
  if (!gates_->rung()) return false;  // The doorbell orders the stream's earlier work before the load.
  if (std::atomic_ref(*binding_->fault).load(std::memory_order_relaxed) == 0) return true;
  throw Error(hetcclInvalidUsage, "an expert was chosen more often than its capacity, or one that does not exist");
}

bool DeviceExecutor::issue() {
  if (issuing_.done() || gates_->raised() - passed_ == Gates::mostRaised) return false;
  const Step& step = issuing_.step();
  const bool byHost = reducedByHost(step, *binding_);
  if (byHost && !fetching_) {
    gates_->raise();
    return fetching_ = true;
  }
  if (byHost && (underWay_ > 0 || !gates_->passed(passed_))) return false;
  if (!exchange_.ready(issuing_)) return false;

  // The device's commands already hold these addresses. This takes the same slots.
  if (!step.native) task_.resolve(issuing_, *binding_, exchange_);
  if (byHost) {
    reduceOnHost();
    fetching_ = false;
    ++passed_;
  }
  if (hasGate(step)) gates_->raise();
  ++underWay_;
  issuing_.next();
  return true;
}

bool DeviceExecutor::retire() {
  if (underWay_ == 0) return false;
  if (hasGate(retiring_.step())) {
    if (!gates_->passed(passed_)) return false;
    ++passed_;
  }
  exchange_.commit(retiring_);
  --underWay_;
  retiring_.next();
  return true;
}

void DeviceExecutor::reduceOnHost() {
  const Step& step = issuing_.step();
  std::byte* chunk = binding_->hostChunk + cacheLine;
  for (size_t i = 0; i < step.inputs.size(); ++i) {
    if (step.inputs[i].local()) task_.inputs[i] = chunk;
  }
  if (step.outputs[0].local()) task_.outputs[0] = chunk;
  if (task_.work.deviceScalar != nullptr) task_.work.deviceScalar = binding_->hostChunk;
  binding_->reducer(task_.work, -1);
}

}  // namespace hetccl
