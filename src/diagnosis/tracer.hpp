#pragma once

#include <mutex>
#include <string>
#include <vector>

#include "base/backoff.hpp"
#include "base/fifo.hpp"
#include "plan/signature.hpp"

namespace hetccl {

/// What one rank did with each chunk, and when.
class Tracer {
public:
  static constexpr size_t mostSpans = 1 << 20;  ///< Later ones are left out.

  struct Span {
    const char* name;
    Clock::time_point start;
    Clock::time_point end;
    Signature call;
    size_t bytes = 0;
    Rank peer = -1;
  };

  /// Both from any thread.
  void add(const Span& span);
  /// In the Trace Event format, which Perfetto opens. Times are by the wall clock, so that ranks line up.
  std::string toJson(Rank rank, const std::string& name) const;

private:
  mutable std::mutex mutex_;
  std::vector<Span> spans_;
};

/// Follows one sequence of chunks for a tracer. Without a tracer it is false, and only `lacksData` and `ready` may be
/// called.
class Trail {
public:
  explicit Trail(Tracer* tracer) : tracer_(tracer) {}
  explicit operator bool() const { return __builtin_expect(tracer_ != nullptr, false); }

  /// Ahead of `ready`: an input of the chunk has not arrived. Returns false.
  bool lacksData() {
    lacksData_ = true;
    return false;
  }
  /// Whether the next chunk's work can start, which it then does. Returns that.
  bool ready(bool ready, const Signature& call) {
    if (*this) look(ready, call);
    return ready;
  }
  /// The oldest chunk's work has ended.
  void worked(size_t bytes, bool reduced);
  /// A piece went to a link, and the link has let go of the oldest.
  void posted(Rank peer, size_t bytes);
  void sent();

private:
  void look(bool ready, Signature call);
  void close(Tracer::Span span);

  Tracer* tracer_;
  bool lacksData_ = false;
  Tracer::Span waiting_{};
  Fifo<Clock::time_point> working_;
  Fifo<Tracer::Span> sending_;
};

}  // namespace hetccl
