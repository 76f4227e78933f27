#pragma once

#include "plan/verifier.hpp"

namespace hetccl {

/// Checks what the executor relies on and one plan shows by itself. Throws the first fault.
Bounds checkRules(const Job& job, const Call& call, const Plan& plan, Rank self);

}  // namespace hetccl
