#pragma once

#include "plan/plan.hpp"
#include "plan/signature.hpp"

// In a collective, each rank shows its signature to the next before it waits for anything. So ranks that disagree about
// the call find out, even if their algorithms would never have met.

namespace hetccl {

/// A call whose data flows one way leaves out the greeting to the rank where the flow begins, which would otherwise
/// wait for nothing else. The others still link all ranks.
bool greetsNext(Signature call, Rank rank, int size);

/// Whether the plan sends to the next rank before it receives.
bool tellsNextFirst(const Plan& plan, Rank self, int size);
/// Whether it hears from the rank before it first of all, or at least has sent to everybody before it waits.
bool hearsFirst(const Plan& plan, Rank self, int size);

}  // namespace hetccl
