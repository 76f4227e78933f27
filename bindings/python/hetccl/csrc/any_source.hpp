#pragma once

#include <stop_token>

#include "host_work.hpp"

namespace hetccl::pytorch {

/// Receiving from any rank. hetccl's receives name their sender, so senders count their sends in the store, and a
/// receiver looks there for one that is ahead of it. Until a rank has looked once, it is told at most once a second,
/// from another thread, so that ordinary sends do not pay for this.
class AnySource {
public:
  AnySource(c10::intrusive_ptr<c10d::Store> store, std::shared_ptr<Communicator> communicator, int rank, int size);
  ~AnySource() { close(); }

  /// Only a send that is `announced` makes us touch the store.
  void noteSend(int peer, bool announced);
  void noteReceive(int peer);
  /// Calls `receive` from another thread, with a rank whose send has no receive yet.
  std::unique_ptr<Ticket> match(std::function<WorkPtr(int)> receive, milliseconds timeout);

  /// Announces the last sends, and fails the receives that have no match.
  void close();

private:
  struct Peer {
    int64_t untold = 0;    ///< Sends to it that the store does not count yet.
    int64_t received = 0;  ///< Receives from it that were issued.
    bool listens = false;  ///< It has looked for our sends.
    bool marked = false;   ///< We have looked for its sends. Only the matcher uses this.
  };

  void announceUntilClosed(const std::stop_token& stop);
  void announce();
  int findSender(milliseconds timeout);
  bool claim(int peer);

  c10::intrusive_ptr<c10d::Store> store_;
  std::shared_ptr<Communicator> communicator_;
  int rank_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  std::vector<Peer> peers_;
  bool due_ = false;     ///< There is something to announce ...
  bool urgent_ = false;  ///< ... to a rank that listens.
  std::jthread announcer_;

  std::stop_source closed_;
  Worker matcher_;
  int lastSender_ = 0;  ///< The matcher's.
};

}  // namespace hetccl::pytorch
