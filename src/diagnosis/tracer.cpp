#include "diagnosis/tracer.hpp"

#include <utility>

#include "diagnosis/record_file.hpp"

namespace hetccl {

void Tracer::add(const Span& span) {
  const std::lock_guard lock(mutex_);
  if (spans_.size() < mostSpans) spans_.push_back(span);
}

std::string Tracer::toJson(Rank rank, const std::string& name) const {
  const auto toWall = std::chrono::system_clock::now().time_since_epoch() - Clock::now().time_since_epoch();
  std::string json = fmt::format(R"([{{"ph":"M","name":"process_name","pid":{},"args":{{"name":{}}}}})", rank + 1,
                                 quotedForJson(name));
  const std::lock_guard lock(mutex_);
  for (size_t id = 0; id < spans_.size(); ++id) {
    const Span& span = spans_[id];
    // Chunks overlap, so they are asynchronous events.
    const auto event = [&](char phase, Clock::time_point time) {
      const int64_t nanoseconds = std::chrono::nanoseconds(time.time_since_epoch() + toWall).count();
      return fmt::format(R"({{"ph":"{}","cat":"chunk","name":"{}","pid":{},"id2":{{"local":{}}},"ts":{}.{:03})", phase,
                         span.name, rank + 1, id + 1, nanoseconds / 1000, nanoseconds % 1000);
    };
    const std::string peer = span.peer < 0 ? "" : fmt::format(R"(,"peer":{})", span.peer);
    json += fmt::format(",\n{},\"args\":{{\"call\":\"{}\",\"bytes\":{}{}}}}},\n{}}}", event('b', span.start),
                        span.call.name(), span.bytes, peer, event('e', span.end));
  }
  return json + "]\n";
}

void Trail::look(bool ready, Signature call) {
  const bool lackedData = std::exchange(lacksData_, false);
  const char* reason = ready ? nullptr : lackedData ? "data wait" : "credit wait";
  if (!ready && reason == waiting_.name) return;
  if (waiting_.name != nullptr) close(waiting_);
  waiting_ = {.name = reason, .start = Clock::now(), .call = call};
  if (ready) working_.push(waiting_.start);
}

void Trail::worked(size_t bytes, bool reduced) {
  const Clock::time_point start = working_.empty() ? Clock::now() : working_.pop();
  if (bytes > 0) close({.name = reduced ? "reduction" : "copy", .start = start, .call = waiting_.call, .bytes = bytes});
}

void Trail::posted(Rank peer, size_t bytes) {
  sending_.push({.name = "wire", .start = Clock::now(), .call = waiting_.call, .bytes = bytes, .peer = peer});
}

void Trail::sent() { close(sending_.pop()); }

void Trail::close(Tracer::Span span) {
  span.end = Clock::now();
  tracer_->add(span);
}

}  // namespace hetccl
