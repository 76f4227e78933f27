#include "runtime/flat_plan.hpp"

#include "runtime/task.hpp"

namespace hetccl {
namespace {

/// Beyond these, the executor's own cost does not count.
constexpr size_t mostMoves = 32;
constexpr size_t mostFlatBytes = 256 * KiB;

}  // namespace

void FlatPlan::assign(Channels& channels, Traffic traffic, const Binding& binding) {
  moves_.clear();
  wholeChunks_ = SIZE_MAX;
  reducer_ = binding.reducer;
  staged_ = &channels.counters.hostStaged;
  const Plan& plan = *binding.plan;
  const bool plain = !plan.concurrency && !binding.pages && !binding.streams && binding.signature.op() != preMulSum;
  if (!plain || channels.tracer != nullptr || !channels.job.topology().onHostDevice(channels.self)) return;
  Cursor cursor(plan.loops);
  for (size_t bytes = 0; !cursor.done(); cursor.next()) {
    if (moves_.size() == mostMoves || (bytes += cursor.bytes()) > mostFlatBytes) return;
    if (!flatten(moves_.emplace_back(), cursor, binding, channels.shm.channels(traffic))) return moves_.pop_back();
  }
  wholeChunks_ = moves_.size();
}

bool FlatPlan::flatten(Move& move, const Cursor& cursor, const Binding& binding, ShmChannel* const* shm) {
  const Step& step = cursor.step();
  move.sends = !step.receives();
  move.bytes = cursor.bytes();
  move.signature = binding.signatureOf(step);
  const bool computes = move.bytes > 0 && binding.computes(step);
  if (step.native || (move.sends ? computes : step.sends())) return false;

  const auto place = [&](const Operand& operand, Local& local) {
    if (operand.local()) {
      local = {static_cast<size_t>(operand.place), cursor.offset(operand)};
      return true;
    }
    return move.peerCount < move.channels.size() && (move.channels[move.peerCount++] = shm[operand.peer]) != nullptr;
  };
  for (const Operand& operand : step.inputs) {
    if (operand.local() && computes) move.ownInput = static_cast<int>(move.peerCount);
    if (!place(operand, move.from)) return false;
  }
  for (const Operand& operand : step.outputs) {
    move.copies |= operand.local() && move.bytes > 0;
    if (!place(operand, move.to)) return false;
  }
  move.stagedBytes = move.bytes * move.peerCount;
  if (!computes) return move.sends || move.peerCount == 1;
  move.work.inputCount = static_cast<int>(step.inputs.size());
  move.work.outputCount = 1;
  move.work.scaledInput = -1;
  setArithmetic(move.work, step, binding, move.bytes);
  return move.ownInput >= 0;
}

void FlatPlan::reduce(const Move& move, const Memory& memory) const {
  std::array<const void*, HETCCL_MAX_OPERANDS> inputs;
  void* output = move.to.in(memory);
  hetcclWork work = move.work;
  work.inputs = inputs.data();
  work.outputs = &output;
  ShmChannel* const* peer = move.channels.data();
  for (int i = 0; i < work.inputCount; ++i) {
    inputs[i] = i == move.ownInput ? move.from.in(memory) : (*peer++)->take(move.bytes);
  }
  reducer_(work, -1);
  for (ShmChannel* each : move.peers()) each->release();
}

}  // namespace hetccl
