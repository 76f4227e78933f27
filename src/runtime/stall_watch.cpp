#include "runtime/stall_watch.hpp"

namespace hetccl {
namespace {

using namespace std::chrono_literals;

constexpr auto lookInterval = 1ms;
constexpr auto noteInterval = 20ms;
constexpr auto countInterval = 250ms;
/// What a rank sent before it left may still be on its way.
constexpr auto departureGrace = 500ms;
/// For the other ranks' answers.
constexpr auto inquiryPatience = 2s;
constexpr size_t mostQuestions = 16;

}  // namespace

void StallWatch::look(Lane& lane, const Binding& binding, Stall* closing, bool reached, Clock::duration allStill) {
  Stall& stall = closing != nullptr ? *closing : lane.stall;
  // The time that a stream spends on earlier work is not ours.
  stall.moved |= std::exchange(stall.reached, reached) != reached;
  const auto now = Clock::now();
  const Clock::duration still = stall.duration(now);
  if (still - stall.looked < lookInterval) return;
  const Clock::duration longer = still - std::exchange(stall.looked, still);

  wait_.peers.clear();
  if (reached) listAwaited(lane, binding, closing != nullptr);
  Recorder& recorder = box_.recorder();
  if (closing == nullptr && !wait_.peers.empty()) recorder.addWaiting(lane.number, longer);
  if (channels_.network != nullptr && now > nextCount_) {
    const Network::Counters counters = channels_.network->counters();
    recorder.noteNetwork(counters.tcpBytes, counters.retransmissions);
    nextCount_ = now + countInterval;
  }
  if (still - stall.noted < noteInterval) return;
  stall.noted = still;

  wait_.lane = lane.number;
  wait_.sequence = binding.signature.sequence();
  wait_.call = Recorder::nameOf(lane.number, binding.signature);
  wait_.seconds = Seconds(still).count();
  wait_.reached = reached;
  recorder.noteWait(wait_, closing != nullptr);
  if (!reached) return;
  if (!guessed_ && still > departureGrace) checkLeft(stall, allStill);
  diagnose(stall, now);
}

void StallWatch::listAwaited(Lane& lane, const Binding& binding, bool closing) {
  if (!closing) binding.onHost ? lane.host.listAwaited(wait_.peers) : lane.device.listAwaited(wait_.peers);
  // The vendor's library does not say whom it waits for. The way round the ranks leads to any that is late.
  const int size = channels_.job.size();
  const bool native = binding.plan->usesNative && lane.number == 0;
  guessed_ = native && wait_.peers.empty();
  if (guessed_) wait_.peers.push_back((channels_.self + size - 1) % size);
}

void StallWatch::checkLeft(Stall& stall, Clock::duration allStill) const {
  for (const Rank peer : wait_.peers) {
    const bool settled = allStill > departureGrace || channels_.job.sharesMemory(peer, channels_.self);
    if (!settled || !control_.hasLeft(peer)) continue;
    // It may have sent all and left between our last look at its channel and this one, so we look once more.
    if (!std::exchange(stall.sawLeave, true)) return;
    throw Error(hetcclRemoteError, "{} for {}, which has exited, or destroyed or aborted its communicator", preamble(),
                channels_.job.topology().describe(peer));
  }
}

void StallWatch::diagnose(Stall& stall, Clock::time_point now) {
  const Settings& settings = channels_.job.settings();
  const bool timedOut = wait_.seconds > settings.timeout.count();
  const bool due = timedOut || (!stall.warned && wait_.seconds > settings.warningAfter.count());
  if (!due && !box_.board().stirred()) return;
  const Finding finding = inquire();
  if (!due) return;
  if (!stall.askingSince) stall.askingSince = now;
  if (!finding.toAsk.empty() && now - *stall.askingSince < inquiryPatience) return box_.board().stir();

  if (timedOut)
    throw Error(hetcclRemoteError, "reached the timeout of HETCCL_TIMEOUT, {:.3g} s: {}", settings.timeout.count(),
                finding.text);
  stall.warned = true;
  stall.askingSince.reset();
  const std::string warning = fmt::format("{}: {}", preamble(), finding.text);
  log(LogLevel::warning, "{}", warning);
  box_.writeRecord(warning);
}

Finding StallWatch::inquire() {
  Snapshots known = box_.board().known();
  // What was heard before this stall began is about an earlier one.
  std::erase_if(known,
                [since = Recorder::now() - wait_.seconds](const auto& each) { return each.second.time < since; });
  Finding finding = explainStall(known, box_.recorder().identity(), wait_);
  for (size_t i = 0; i < std::min(finding.toAsk.size(), mostQuestions); ++i) control_.ask(finding.toAsk[i]);
  return finding;
}

std::string StallWatch::preamble() const {
  return fmt::format("{}: {} has waited {:.3g} s", wait_.call, box_.recorder().identity().name, wait_.seconds);
}

}  // namespace hetccl
