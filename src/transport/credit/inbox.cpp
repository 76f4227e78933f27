#include "transport/credit/inbox.hpp"

#include <algorithm>
#include <cstring>

namespace hetccl::net {

Error Ends::violation(std::string_view what) const {
  return {hetcclRemoteError, "{} sent {}", topology.describe(peer), what};
}

uint64_t Inbox::post(const Piece& piece) {
  const uint64_t ticket = pieces_.post(piece);
  if (piece.strict) strictEnd_ = pieces_.end();
  return ticket;
}

void Inbox::catchUpSlowly() {
  while (!stashed_.empty() && stashed_.front().offset < pieces_.end()) {
    Frame& rest = stashed_.front();
    if (rest.kind == Frame::Kind::empty) {
      takeEmpty(rest);
    } else {
      const auto bytes = stashMemory(rest);
      copyIn(rest, bytes.first(std::min<size_t>(bytes.size(), pieces_.end() - rest.offset)));
    }
    if (rest.bytes == 0) stashed_.pop();
  }
  if (announcement_ && announcement_->offset < pieces_.end()) {
    if (announcement_->offset >= pieces_.completedEnd()) {
      ends_.match(pieces_[pieces_.ticketAt(announcement_->offset)].signature, announcement_->signature);
    }
    announcement_.reset();
  }
}

void Inbox::hear(const Frame& frame) {
  wanted_ = std::max(wanted_, frame.wanted);
  if (frame.kind == Frame::Kind::announce) {
    announcement_ = frame;
    catchUpSlowly();
  } else if (frame.kind == Frame::Kind::empty) {
    if (frame.bytes != 0) throw ends_.violation("an empty piece with bytes in it");
    frame.offset < pieces_.end() ? takeEmpty(frame) : stash(frame);
  }
}

uint64_t Inbox::matchingTicket(const Frame& frame) const {
  if (frame.offset < pieces_.completedEnd()) throw ends_.violation("the same bytes twice");
  const uint64_t ticket = pieces_.ticketAt(frame.offset);
  const auto& piece = pieces_[ticket];
  ends_.match(piece.signature, frame.signature);
  if (frame.offset < piece.begin || (piece.bytes == 0) != (frame.kind == Frame::Kind::empty)) {
    throw ends_.violation(fmt::format("other pieces than {} has", piece.signature.name()));
  }
  return ticket;
}

void Inbox::takeEmpty(const Frame& frame) { written(matchingTicket(frame), 1); }

std::span<std::byte> Inbox::stashMemory(const Frame& rest) {
  if (stash_.data() == nullptr) stash_ = Mapping(allowance_);
  const size_t start = rest.offset % allowance_;
  return stash_.bytes().subspan(start, std::min<size_t>(rest.bytes, allowance_ - start));
}

Inbox::Place Inbox::place(const Frame& rest) {
  if (rest.offset >= pieces_.end()) {
    if (rest.bytes > allowance_) throw ends_.violation("more than its credit allows");
    return {stashMemory(rest)};
  }
  const uint64_t ticket = matchingTicket(rest);
  const auto& piece = pieces_[ticket];
  return {{piece.data + (rest.offset - piece.begin), std::min<size_t>(rest.bytes, piece.end - rest.offset)}, ticket};
}

void Inbox::landed(Frame& rest, const Place& place, size_t bytes) {
  if (bytes == 0) return;
  if (place.ticket != 0) {
    written(place.ticket, bytes);
  } else {
    stash({rest.signature, rest.offset, static_cast<uint32_t>(bytes), Frame::Kind::data});
  }
  rest.offset += bytes;
  rest.bytes -= bytes;
}

void Inbox::copyIn(Frame& rest, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const Place target = place(rest);
    const size_t count = std::min(bytes.size(), target.memory.size());
    std::memcpy(target.memory.data(), bytes.data(), count);
    landed(rest, target, count);
    bytes = bytes.subspan(count);
  }
}

void Inbox::written(uint64_t ticket, size_t bytes) {
  if (ticket <= pieces_.completed() || ticket > pieces_.posted() || bytes > pieces_[ticket].pending) {
    throw ends_.violation("the same bytes twice");
  }
  pieces_.finish(ticket, bytes);
}

void Inbox::stash(const Frame& frame) {
  const size_t ahead = frame.offset - pieces_.end();
  if (ahead >= allowance_ || frame.bytes > allowance_ - ahead || stashed_.size() >= allowance_) {
    throw ends_.violation("more than its credit allows");
  }
  if (!stashed_.empty()) {
    Frame& last = stashed_.back();
    if (last.offset + last.bytes == frame.offset && last.kind == frame.kind && last.signature == frame.signature) {
      last.bytes += frame.bytes;
      return;
    }
  }
  stashed_.push(frame);
  for (size_t i = stashed_.size() - 1; i > 0 && stashed_[i].offset < stashed_[i - 1].offset; --i) {
    std::swap(stashed_[i], stashed_[i - 1]);
  }
}

size_t Inbox::payloadInFlight() const {
  uint64_t ticket = pieces_.completed() + 1;
  while (ticket <= pieces_.posted() && pieces_[ticket].bytes == 0) ++ticket;
  return ticket > pieces_.posted() ? 0 : std::min(inFlight(), granted_ - std::min(granted_, pieces_[ticket].begin));
}

void Inbox::grant(size_t bytes) {
  granted_ = std::clamp(granted_ + bytes, pieces_.completedEnd(), pieces_.end());
  grantedTickets_ = std::max(grantedTickets_, pieces_.completed());
  for (; grantedTickets_ < pieces_.posted(); ++grantedTickets_) {
    const auto& piece = pieces_[grantedTickets_ + 1];
    if (holdsStrict_ && piece.strict && piece.end > granted_) break;
    granted_ = std::max(granted_, piece.end);
  }
}

}  // namespace hetccl::net
