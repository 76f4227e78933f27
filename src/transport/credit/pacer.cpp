#include "transport/credit/pacer.hpp"

#include <algorithm>
#include <cmath>

namespace hetccl::net {
namespace {

using namespace std::chrono_literals;

constexpr Seconds horizon = 200ms;   // The window holds this much, so that grants are few and never late.
constexpr auto samplePeriod = 25ms;  // Long against the scheduler's jitter.
constexpr auto reservation = 5ms;    // Ranks enter a call about together: a rate is kept for who is expected.
constexpr size_t windowPerSender = 64 * KiB;
constexpr size_t smallestGrant = 16 * KiB;
constexpr size_t harmlessBurst = 16 * KiB;  // Any switch can queue it.

bool stalled(const Flow& flow, Clock::time_point now) {
  return flow.inbox.inFlight() > 0 && now - flow.heard > Pacer::patience;
}

}  // namespace

void Pacer::join(Flow& flow) {
  if (std::exchange(flow.joined, true)) return;
  flow.done = flow.inbox.pieces().done();
  flow.heard = Clock::now();
  flows_.push_back(&flow);
}

size_t Pacer::window() const {
  return std::clamp(static_cast<size_t>(delivery_.peak() * horizon.count()), smallestWindow, largestWindow);
}

/// Chooses who may send, and returns the bytes among which window and rate are divided.
double Pacer::admit(Clock::time_point now) {
  auto places = static_cast<ptrdiff_t>(std::min(window() / windowPerSender, mostSenders));
  for (Flow* flow : flows_) {
    flow->admitted = flow->admitted && flow->inbox.ready() > 0 && !stalled(*flow, now);
    places -= flow->admitted ? 1 : 0;
  }
  size_t total = 0;
  for (Flow* flow : flows_) {
    if (!flow->admitted && places > 0 && flow->inbox.paced() && flow->inbox.ready() > 0 && !stalled(*flow, now)) {
      flow->admitted = newcomers_ = true;
      flow->heard = now;
      --places;
    }
    if (flow->admitted) total += flow->inbox.expected();
  }
  size_t reserved = 0;
  for (const Flow* flow : flows_) {
    if (!flow->admitted && now - flow->heard < reservation && places-- > 0) reserved += flow->inbox.expected();
  }
  reserving_ = reserved > 0;
  return static_cast<double>(total + reserved);
}

void Pacer::grant(Clock::time_point now) {
  const double total = admit(now);
  setRates(total);
  size_t room = window();
  for (const Flow* flow : flows_) {
    if (!stalled(*flow, now)) room -= std::min(room, flow->inbox.inFlight());
  }
  for (Flow* flow : flows_) {
    if (!flow->admitted) continue;
    Inbox& inbox = flow->inbox;
    const double share = static_cast<double>(inbox.expected()) / total;
    const size_t part = std::max(smallestGrant, static_cast<size_t>(share * static_cast<double>(window())));
    const size_t ungranted = inbox.ready() - inbox.inFlight();
    if (inbox.inFlight() == 0) flow->heard = now;
    if (ungranted == 0 || inbox.inFlight() > part / 3) continue;
    const size_t bytes = std::min({part - inbox.inFlight(), ungranted, room});
    if (bytes < std::min(ungranted, smallestGrant / 2)) continue;
    inbox.grant(bytes);
    room -= bytes;
  }
}

void Pacer::setRates(double total) {
  const double pace = flows_.size() > 1 && total > harmlessBurst ? delivery_.pace() : unlimited;
  const auto fair = [&](const Flow& flow) { return pace * static_cast<double>(flow.inbox.expected()) / total; };
  // Each change costs a packet to every sender, so small errors are left alone.
  double surplus = 0;
  double unfairness = 0;
  for (const Flow* flow : flows_) {
    if (!flow->admitted || flow->rate == fair(*flow)) continue;
    surplus += flow->rate - fair(*flow);
    unfairness += std::abs(flow->rate - fair(*flow));
  }
  const bool tolerable = std::isfinite(unfairness) && std::abs(surplus) <= 0.01 * pace && unfairness <= 0.15 * pace;
  if (!std::exchange(newcomers_, false) && tolerable) return;
  for (Flow* flow : flows_) {
    if (flow->admitted) flow->rate = fair(*flow);
  }
}

void Pacer::countLosses(Flow& flow) {
  const uint64_t losses = flow.losses();
  losses_ += losses - std::exchange(flow.lossesSeen, losses);
}

void Pacer::measure(Clock::time_point now) {
  size_t arrived = 0;
  size_t underWay = 0;
  bool steady = !reserving_;
  for (Flow* flow : flows_) {
    const Offset done = flow->inbox.pieces().done();
    if (done != flow->done) {
      arrived += done - std::exchange(flow->done, done);
      flow->heard = now;
      flow->flowing = true;
    }
    flow->flowing = flow->flowing && flow->inbox.inFlight() > 0;
    if (flow->admitted) {
      underWay += flow->inbox.inFlight();
      steady = steady && flow->flowing;
    }
    if (flow->inbox.paced()) continue;
    flow->joined = flow->admitted = flow->flowing = false;
    if (flow->inbox.holdsStrictPieces()) countLosses(*flow);
  }
  std::erase_if(flows_, [](const Flow* flow) { return !flow->joined; });
  // Periods begin and end with arrivals, or they would cut through packets that wait for this thread.
  if (arrived > 0 || !steady) sample(now, arrived, steady && underWay > harmlessBurst);
}

void Pacer::sample(Clock::time_point now, size_t arrived, bool steady) {
  if (steadySince_ && arrived > 0) {
    period_ += now - *steadySince_;
    delivered_ += arrived;
  }
  steadySince_ = steady ? std::optional(now) : std::nullopt;
  if (period_ < samplePeriod) return;
  for (Flow* flow : flows_) countLosses(*flow);
  delivery_.add(static_cast<double>(std::exchange(delivered_, 0)), std::exchange(period_, {}),
                std::exchange(losses_, 0));
}

}  // namespace hetccl::net
