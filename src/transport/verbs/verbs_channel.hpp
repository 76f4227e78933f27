#pragma once

#include <deque>

#include "transport/credit/channel.hpp"
#include "transport/credit/striper.hpp"
#include "transport/tcp/socket.hpp"
#include "transport/verbs/fabric.hpp"
#include "transport/verbs/verbs_lane.hpp"

namespace hetccl::net {

/// A link over RDMA. One queue pair carries frames: credit, small pieces, and a room for each posted receive. The
/// others write into those rooms. A socket introduces the queue pairs, and afterwards shows that the peer is there.
class VerbsChannel final : public Channel, VerbsLane::Listener {
public:
  VerbsChannel(Context& context, Fabric& fabric, Rank peer, Traffic traffic);
  ~VerbsChannel() override;

  bool reaches(const std::byte* data, size_t bytes, bool hostMemory) const override;
  bool usesDeviceSlots() const override { return fabric_.receivesOnDevice(ends_.self); }

  bool push() override;
  bool pull() override;
  void watch(PollSet& set, bool sleeping) override;
  bool drained() override;
  void stop() override { lanes_.clear(); }

private:
  enum class Stage { unused, dialing, introducing, confirming, open };

  /// A posted receive, as its sender needs to know it.
  struct Room {
    Signature signature;
    Offset begin = 0;
    Offset end = 0;
    uint64_t address = 0;
    uint64_t ticket = 0;
    std::array<uint32_t, maxPorts> keys{};
  };

  /// A write into device memory that is not visible there yet.
  struct Unflushed {
    uint64_t ticket = 0;
    size_t bytes = 0;
    size_t port = 0;
    uint64_t flush = 0;
  };

  // verbs_setup.cpp
  bool connect();
  void makeLanes();
  bool listen(size_t bytes);
  void tell(std::span<const std::byte> bytes);
  void checkSocket();

  bool sendRooms();
  bool sendData();
  bool isEager(const Piece& piece) const;
  bool sendEagerly(Outbox::Slice slice);
  bool write(Outbox::Slice slice);
  void sendFrame(Frame frame);
  std::span<std::byte> payload() const { return lanes_[0].draft().subspan(sizeof(Frame)); }
  Regions::Keys keysOf(const Piece& piece) const;
  bool finishFlushes();

  void onMessage(std::span<const std::byte> message) override;
  void onWritten(size_t port, uint32_t tag, size_t bytes) override;
  void onWriteDone(const Outbox::Slice& slice) override { outbox_.finish(slice); }
  void onFailure(std::string cause) override { notePeerGone(std::move(cause)); }

  Fabric& fabric_;
  const std::vector<Fabric::Route> routes_;
  Stage stage_ = Stage::unused;
  TcpSocket socket_;
  short socketReady_ = 0;
  bool socketEnded_ = false;
  std::vector<std::byte> heard_;  // On the socket, toward the next step.
  uint32_t polls_ = 0;

  std::deque<VerbsLane> lanes_;  // The one for frames, then those for writes.
  Striper striper_;
  Fifo<Room> rooms_;      // The peer's.
  uint64_t offered_ = 0;  // Our receives that need no room any more.
  Fifo<Unflushed> unflushed_;
};

}  // namespace hetccl::net
