#include "runtime/flat_plan.hpp"

#include "runtime/task.hpp"

namespace hetccl {
namespace {

/// Beyond these, the executor's own cost does not count.
constexpr size_t mostMoves = 32;
constexpr size_t mostFlatBytes = 256 * KiB;

}  // namespace

FlatPlan::FlatPlan(Channels& channels, Traffic traffic, const Binding& binding)
    : reducer_(binding.reducer), staged_(&channels.counters.hostStaged) {
  const Plan& plan = *binding.plan;
  if (plan.concurrency || binding.pages || binding.streams || channels.tracer != nullptr) return;
  Cursor cursor(plan.loops);
  for (size_t bytes = 0; !cursor.done(); cursor.next()) {
    std::optional<Move> move = flatten(cursor, binding, channels.shm.channels(traffic));
    if (!move || moves_.size() == mostMoves || (bytes += move->bytes) > mostFlatBytes) return;
    moves_.push_back(std::move(*move));
  }
  wholeChunks_ = moves_.size();
}

std::optional<FlatPlan::Move> FlatPlan::flatten(const Cursor& cursor, const Binding& binding, ShmChannel* const* shm) {
  const Step& step = cursor.step();
  Move move{.sends = !step.receives(), .bytes = cursor.bytes(), .signature = binding.signatureOf(step)};
  const bool computes = move.bytes > 0 && binding.computes(step);
  if (step.native || binding.signature.op() == preMulSum || (move.sends ? computes : step.sends())) return {};
  const auto local = [&](const Operand& operand) {
    return Local{static_cast<size_t>(operand.place), cursor.offset(operand)};
  };
  for (const Operand& operand : step.inputs) {
    if (operand.local() && computes) move.ownInput = static_cast<int>(move.peers.size());
    operand.local() ? void(move.from = local(operand)) : move.peers.push_back(shm[operand.peer]);
  }
  for (const Operand& operand : step.outputs) {
    move.copies |= operand.local() && move.bytes > 0;
    operand.local() ? void(move.to = local(operand)) : move.peers.push_back(shm[operand.peer]);
  }
  if (std::ranges::count(move.peers, nullptr) > 0 || (!move.sends && !computes && move.peers.size() > 1)) return {};
  move.stagedBytes = move.bytes * move.peers.size();
  if (computes) setArithmetic(move.work, step, binding, move.bytes);
  move.work.inputCount = static_cast<int>(step.inputs.size());
  move.work.outputCount = 1;
  move.work.scaledInput = -1;
  return move;
}

void FlatPlan::reduce(const Move& move, const Memory& memory) const {
  std::array<const void*, HETCCL_MAX_OPERANDS> inputs;
  void* output = move.to.in(memory);
  hetcclWork work = move.work;
  work.inputs = inputs.data();
  work.outputs = &output;
  ShmChannel* const* peer = move.peers.data();
  for (int i = 0; i < work.inputCount; ++i) {
    inputs[i] = i == move.ownInput ? move.from.in(memory) : (*peer++)->take(move.bytes);
  }
  reducer_(work, -1);
  for (ShmChannel* each : move.peers) each->release();
}

}  // namespace hetccl
