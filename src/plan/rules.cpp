#include "plan/rules.hpp"

#include <algorithm>
#include <set>

#include "plan/greeting.hpp"

namespace hetccl {
namespace {

void demand(bool holds, std::string_view otherwise) {
  if (!holds) throw Error(hetcclInternalError, "{}", otherwise);
}

void checkOperands(const Job& job, const Step& step, std::span<const Operand> operands, Rank self) {
  demand(operands.size() <= HETCCL_MAX_OPERANDS, "a step has too many operands");
  demand(std::ranges::count_if(operands, &Operand::local) <= 1, "a step has two local inputs or outputs");
  size_t networkBytes = 0;
  for (const Operand& operand : operands) {
    if (operand.local()) continue;
    demand(operand.peer >= 0 && operand.peer < job.size() && operand.peer != self, "a step names no other rank");
    const auto same = [&](const Operand& other) { return !other.local() && other.peer == operand.peer; };
    demand(std::ranges::count_if(operands, same) == 1, "a step uses one channel twice");
    if (!job.sharesMemory(self, operand.peer)) networkBytes += roundUp(std::min(step.chunk, step.bytes), cacheLine);
  }
  demand(networkBytes <= job.staging().pool, "one step needs more slots than the budget has");
}

void checkStep(const Job& job, const Call& call, const Step& step, Rank self) {
  checkOperands(job, step, step.inputs, self);
  checkOperands(job, step, step.outputs, self);
  if (step.native || step.bytes == 0) return;
  demand(!step.inputs.empty() && !step.outputs.empty(), "a step lacks an input or an output");
  demand(std::none_of(step.outputs.begin() + 1, step.outputs.end(), [](const Operand& each) { return each.local(); }),
         "a local output is not the first");
  demand(step.outputs[0].place != Place::input, "it writes to the input");
  demand(step.chunk <= job.staging().chunk, "a chunk is larger than the budget allows");
  if (step.inputs.size() == 1 && !step.finishes) return;
  demand(call.reduces() && step.chunk % sizeOf(call.signature.type()) == 0, "it reduces what are no elements");
  demand(std::ranges::any_of(step.inputs, &Operand::local), "a reduction has no local input");
}

void checkGreeting(const Call& call, const Plan& plan, Rank self, int size) {
  demand(!greetsNext(call.signature, self, size) || tellsNextFirst(plan, self, size),
         "it waits before it has shown its signature to the next rank");
  demand(!greetsNext(call.signature, (self + size - 1) % size, size) || hearsFirst(plan, self, size),
         "it does not check the signature of the rank before it first");
}

void checkConcurrency(const Job& job, const Plan& plan) {
  const Concurrency& concurrency = *plan.concurrency;
  std::set<std::pair<Rank, bool>> channels;
  for (const Loop& loop : std::span(plan.loops).subspan(concurrency.firstLoop)) {
    demand(std::ranges::count_if(loop.steps, &Step::sends) <= concurrency.window &&
               std::ranges::count_if(loop.steps, &Step::receives) <= concurrency.window,
           "a loop is wider than its window");
    for (const Step& step : loop.steps) {
      demand(step.inputs.size() == 1 && step.outputs.size() == 1 && !(step.sends() && step.receives()),
             "a concurrent step is no plain send, receive or copy");
      demand(step.receives() || step.inputs[0].place == Place::input, "a concurrent step reads what another may write");
      const Operand& remote = step.sends() ? step.outputs[0] : step.inputs[0];
      demand(remote.local() || channels.emplace(remote.peer, step.sends()).second, "concurrent steps share a channel");
      demand(!job.networked() || step.chunk * concurrency.window <= job.staging().pool, "a window exceeds the budget");
    }
  }
}

}  // namespace

Bounds checkRules(const Job& job, const Call& call, const Plan& plan, Rank self) {
  demand(plan.scratchBytes <= job.staging().scratch, "it needs more scratch memory than the budget has");
  Bounds bounds;
  std::set<Rank> senders;
  size_t inputReads = 0;
  for (const Loop& loop : plan.loops) {
    for (const Step& step : loop.steps) {
      checkStep(job, call, step, self);
      for (const Operand& from : step.inputs) {
        if (from.place == Place::input) inputReads += step.bytes * (step.inputs.size() == 1 ? step.outputs.size() : 1);
        if (!from.local() && step.bytes > 0) senders.insert(from.peer);
      }
    }
    bounds.rounds += std::ranges::any_of(loop.steps, [](const Step& step) { return step.bytes > 0; }) ? 1 : 0;
  }
  demand(!call.reduces() || plan.rereadsInput || inputReads <= buffersOf(call, self, job.size()).inputBytes,
         "it reads its input twice without saying so");
  checkGreeting(call, plan, self, job.size());
  if (plan.concurrency) checkConcurrency(job, plan);

  const int window = plan.concurrency ? plan.concurrency->window : job.size();
  const auto remote = std::ranges::count_if(senders, [&](Rank from) { return !job.sharesMemory(self, from); });
  bounds.fanIn = std::min(window, static_cast<int>(senders.size()));
  bounds.networkFanIn = std::min(window, static_cast<int>(remote));
  return bounds;
}

}  // namespace hetccl
