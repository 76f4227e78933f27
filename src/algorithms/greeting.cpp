#include "plan/greeting.hpp"

#include <algorithm>

#include "algorithms/catalogue.hpp"

namespace hetccl {
namespace {

/// To know whether data does the greeting's job, a rank plans for its neighbours too. That pays only in a small job.
constexpr int mostRanksToCompare = 64;

/// Whether it sends to that rank ahead of the place where a greeting would be heard.
bool opensBySending(const Plan& plan, Rank to) {
  if (plan.loops.empty() || plan.concurrency) return false;
  for (const Step& step : plan.loops.front().steps) {
    if (step.receives()) break;
    const auto reaches = [&](const Operand& output) { return !output.local() && output.peer == to; };
    if (step.delay == 0 && std::ranges::any_of(step.outputs, reaches)) return true;
  }
  return false;
}

std::vector<Step>& openingSteps(Plan& plan) {
  const bool concurrent = plan.concurrency && plan.concurrency->firstLoop == 0;
  if (plan.loops.empty() || concurrent) plan.loops.insert(plan.loops.begin(), Loop{.iterations = 1});
  if (concurrent) plan.concurrency->firstLoop = 1;
  return plan.loops.front().steps;
}

}  // namespace

/// An empty message carries the signature wherever the algorithm's own first messages do not.
Algorithm withGreetings(const Job& job, const Call& call, Algorithm algorithm) {
  return {std::move(algorithm.name),
          [size = job.size(), signature = call.signature, planFor = std::move(algorithm.planFor)](Rank self) {
            const Rank next = (self + 1) % size;
            const Rank before = (self + size - 1) % size;
            // In an alltoAllV it lacks their counts.
            const bool compares = size <= mostRanksToCompare && signature.collective() != Collective::alltoAllV;
            Plan plan = planFor(self);
            const bool tells = greetsNext(signature, self, size) &&
                               !(compares && opensBySending(plan, next) && hearsFirst(planFor(next), next, size));
            const bool hears = greetsNext(signature, before, size) &&
                               !(compares && hearsFirst(plan, self, size) && opensBySending(planFor(before), self));
            if (hears) {  // As late as it can be, so that the first sends overlap the greeting's journey.
              std::vector<Step>& steps = openingSteps(plan);
              steps.insert(std::ranges::find_if(steps, &Step::receives), {.inputs = {peer(before)}});
            }
            if (tells) {
              std::vector<Step>& steps = openingSteps(plan);
              steps.insert(steps.begin(), {.outputs = {peer(next)}});
            }
            return plan;
          }};
}

}  // namespace hetccl
