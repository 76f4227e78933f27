#include "control/tree_gather.hpp"

#include <algorithm>
#include <bit>

#include "base/wire.hpp"

namespace hetccl::control {

TreeGather::TreeGather(Station& station, std::function<Connection*(Rank)> linkTo)
    : station_(station), linkTo_(std::move(linkTo)), children_(treeChildren(station.rank, station.size)) {}

std::string TreeGather::decide(std::unique_lock<std::mutex>& lock, std::string_view mine, const Conclusion& conclude) {
  station_.failure.throwIfHappened();
  collected_ += wire::encode(station_.rank, mine);
  stage_ = Stage::collecting;
  advance();

  // All wait for a late rank, but its neighbour in the tree gives up first, so that the error names the right one.
  const Seconds step{0.1};
  const int depth = static_cast<int>(std::bit_width(static_cast<unsigned>(station_.rank) + 1));
  const int height = static_cast<int>(std::bit_width(static_cast<unsigned>(station_.size)));
  const auto collected = after(station_.timeout + step * (height - depth));
  const auto finished = after(station_.timeout + step * (height + depth));
  if (!station_.await(lock, collected, [&] { return stage_ != Stage::collecting; })) {
    station_.timedOut(lateChild().value_or(station_.rank));
  }
  if (station_.rank == 0) {
    const std::vector<std::string> parts = unpack(std::exchange(collected_, {}));
    lock.unlock();  // Heartbeats must go on.
    const std::string result = conclude(parts);
    lock.lock();
    spread(result);
  }
  if (!station_.await(lock, finished, [&] { return stage_ == Stage::confirming; })) {
    station_.timedOut(treeParent(station_.rank));
  }
  station_.await(lock, never, [&] { return unconfirmed_.empty() || station_.failure.happened(); });
  stage_ = Stage::idle;
  return std::exchange(result_, {});
}

std::vector<std::string> TreeGather::allGather(std::unique_lock<std::mutex>& lock, std::string_view mine) {
  const auto keepAll = [](const std::vector<std::string>& parts) { return wire::encode(parts); };
  auto parts = wire::decode<std::vector<std::string>>(decide(lock, mine, keepAll));
  if (std::ssize(parts) != station_.size) throw Error(hetcclRemoteError, "{} ranks were gathered", parts.size());
  return parts;
}

void TreeGather::received(Connection& link, Message kind, std::string_view payload) {
  const Rank peer = link.peer();
  const bool fromChild = std::find(children_.begin(), children_.end(), peer) != children_.end();
  if (kind == Message::gatherUp && fromChild && contributed_.insert(peer).second) {
    collected_ += payload;
  } else if (kind == Message::gatherDown && stage_ == Stage::awaitingResult && station_.rank > 0 &&
             peer == treeParent(station_.rank)) {
    link.send(Message::gathered);
    spread(payload);
  } else if (kind != Message::gathered || unconfirmed_.erase(peer) == 0) {
    throw Error(hetcclRemoteError, "it sent a message out of turn");
  }
}

void TreeGather::advance() {
  std::erase_if(unconfirmed_, [&](Rank child) { return !linkTo_(child); });
  if (stage_ != Stage::collecting && stage_ != Stage::awaitingResult) return;
  if (station_.rank > 0) requireLink(treeParent(station_.rank));
  if (stage_ != Stage::collecting) return;
  for (const Rank child : children_) {
    if (station_.met && !contributed_.contains(child)) requireLink(child);
  }
  if (collected_.size() > maxFrameBytes) {
    station_.fail(Error(hetcclInvalidUsage, "the ranks' descriptions exceed {} bytes", maxFrameBytes));
  }
  if (lateChild() || station_.failure.happened()) return;
  contributed_.clear();
  if (station_.rank > 0) linkTo_(treeParent(station_.rank))->send(Message::gatherUp, std::exchange(collected_, {}));
  stage_ = Stage::awaitingResult;
}

void TreeGather::spread(std::string_view result) {
  for (const Rank child : children_) {
    if (Connection* link = linkTo_(child)) {
      link->send(Message::gatherDown, result);
      unconfirmed_.insert(child);
    }
  }
  result_ = result;
  stage_ = Stage::confirming;
}

void TreeGather::requireLink(Rank peer) {
  if (linkTo_(peer) || station_.failure.happened()) return;
  station_.fail(Error(hetcclRemoteError, "{} has left, but {} still needs it", station_.nameOf(peer),
                      station_.nameOf(station_.rank)));
}

std::optional<Rank> TreeGather::lateChild() const {
  for (const Rank child : children_) {
    if (!contributed_.contains(child)) return child;
  }
  return std::nullopt;
}

std::vector<std::string> TreeGather::unpack(std::string_view collected) const {
  std::vector<std::string> parts(station_.size);
  wire::Reader reader(collected);
  for (int i = 0; i < station_.size; ++i) {
    const auto rank = reader.next<Rank>();
    if (!station_.isRank(rank)) throw Error(hetcclRemoteError, "the gathered bytes name a rank {}", rank);
    reader(parts[rank]);
  }
  return parts;
}

}  // namespace hetccl::control
