#pragma once

#include "../host_work.hpp"
#include "plugin.hpp"

namespace hetccl::pytorch {

/// Runs a group's operations on the generic device. No stream can wait for a host thread, so wait() blocks the caller.
class GenericQueues {
public:
  GenericQueues(std::shared_ptr<Communicator> communicator, c10::Device device)
      : communicator_(std::move(communicator)), memory_(openGenericDevice(device)) {}

  std::unique_ptr<Ticket> issue(const Operation& operation);
  void drain();

private:
  GenericQueue& queueOf(Lane lane);

  std::shared_ptr<Communicator> communicator_;
  DeviceMemory& memory_;
  std::mutex mutex_;
  std::map<Lane, GenericQueue> queues_;
};

}  // namespace hetccl::pytorch
