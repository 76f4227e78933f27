#include "plan/greeting.hpp"

#include <algorithm>
#include <set>

#include "plan/cursor.hpp"

namespace hetccl {
namespace {

/// Moves the cursor to the first receive, and returns the ranks that are sent to on the way.
std::set<Rank> toldBeforeWaiting(Cursor& cursor) {
  std::set<Rank> told;
  for (; !cursor.done() && !cursor.step().receives(); cursor.next()) {
    for (const Operand& to : cursor.step().outputs) {
      if (!to.local()) told.insert(to.peer);
    }
  }
  return told;
}

}  // namespace

bool greetsNext(Signature call, Rank rank, int size) {
  if (size == 1) return false;
  switch (call.collective()) {
    case Collective::broadcast:
    case Collective::scatter: return (rank + 1) % size != call.root();
    case Collective::reduce:
    case Collective::gather: return rank != call.root();
    default: return true;
  }
}

bool tellsNextFirst(const Plan& plan, Rank self, int size) {
  Cursor cursor(plan.loops);
  return toldBeforeWaiting(cursor).contains((self + 1) % size);
}

bool hearsFirst(const Plan& plan, Rank self, int size) {
  const auto hears = [&](const Step& step) {
    return std::ranges::any_of(step.inputs,
                               [&](const Operand& from) { return !from.local() && (from.peer + 1) % size == self; });
  };
  Cursor cursor(plan.loops);
  const bool toldAll = std::ssize(toldBeforeWaiting(cursor)) == size - 1;
  while (toldAll && !cursor.done() && !hears(cursor.step())) cursor.next();
  return !cursor.done() && hears(cursor.step());
}

}  // namespace hetccl
