#pragma once

#include <deque>
#include <mutex>

#include "transport/credit/channel.hpp"
#include "transport/credit/striper.hpp"
#include "transport/tcp/socket.hpp"
#include "transport/tcp/tcp_path.hpp"
#include "transport/tcp/transfer.hpp"

namespace hetccl::net {

/// What the TCP channels of one network share.
struct TcpShared {
  /// Headers are read into this, with whatever follows them, so that a small message takes one system call.
  std::array<std::byte, 64 * KiB> scratch;
  Movers movers;
};

/// A link over TCP. Its first socket carries credit and small messages. Bulk sockets are added when a piece is large
/// enough to be striped, or is paced: then credit never waits behind it.
class TcpChannel final : public Channel {
public:
  TcpChannel(Context& context, TcpShared& shared, Rank peer, Traffic traffic);

  bool reaches(const std::byte* /*data*/, size_t /*bytes*/, bool hostMemory) const override { return hostMemory; }

  bool push() override;
  bool pull() override;
  void watch(PollSet& set, bool sleeping) override;
  bool drained() override;
  uint64_t retransmissions() const override { return sumOverSockets(&TcpSocket::retransmissions); }
  uint64_t unacknowledged() const override { return sumOverSockets(&TcpSocket::unacknowledged); }
  uint64_t losses() const override { return sumOverSockets(&TcpSocket::arrivalsOutOfOrder); }

private:
  static constexpr size_t worthAMover = 128 * KiB;  // Its copy takes far longer than the hand-over.
  static constexpr size_t turn = 256 * KiB;  // After this much, the other direction and the other links get a turn.

  struct Outgoing {
    Frame frame;
    std::optional<Outbox::Slice> payload;
  };

  struct Lane {
    TcpSocket socket;
    short ready = POLLOUT;

    /// Frames that leave together. A system call ends in a short packet, which costs nearly as much as a full one.
    std::array<Outgoing, Transfer::mostParts / 2> batch;
    size_t batched = 0;
    Transfer out{Transfer::Direction::out};
    bool writing = false;  ///< The batch is closed.

    Frame incoming;  ///< Its bytes count down as they land.
    size_t headerBytes = 0;
    Inbox::Place place;
    Transfer in{Transfer::Direction::in};
    bool reading = false;  ///< `in` has a result that has not been looked at.
    bool ended = false;

    bool inPayload() const { return headerBytes == sizeof(Frame); }
    bool free() const { return socket && !writing && !ended && batched < batch.size(); }
  };

  bool hasUnfinishedBusiness() const override;

  bool connect();
  void addLanes(size_t bulkLanes, bool dialing);
  bool hasMovers(const Lane& lane) const { return path_.movers > 0 && &lane != &lanes_[0]; }
  void noteEnd(const Transfer& transfer);
  uint64_t sumOverSockets(uint64_t (TcpSocket::*count)() const) const;

  // tcp_sending.cpp
  bool isBulk(const Piece& piece) const;
  void widen();
  size_t batchData();
  void batchSignals();
  void batch(Lane& lane, const Frame& frame, const std::optional<Outbox::Slice>& payload = {});
  bool startBatch(Lane& lane);
  bool write(Lane& lane);

  // tcp_receiving.cpp
  bool read(Lane& lane);
  bool finishRead(Lane& lane);
  void parse(Lane& lane, std::span<const std::byte> bytes);
  void takeHeader(const Frame& frame);

  TcpShared& shared_;
  const TcpPath path_;
  std::deque<Lane> lanes_;    // The first socket, then the bulk ones.
  mutable std::mutex mutex_;  // Lets other threads look at the sockets.
  size_t connecting_ = 0;     // Lanes without a socket.
  Striper striper_;           // Over the bulk lanes that we send on. Empty until they are asked for.
  bool mustWiden_ = false;    // The peer has not been told of them.
  bool crossesNetwork_ = true;
  double rate_ = unlimited;
};

}  // namespace hetccl::net
