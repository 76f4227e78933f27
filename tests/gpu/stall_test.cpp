#include <thread>

#include "gpu/buffers.hpp"
#include "gpu/cold_kernel.hpp"

namespace hetccl::test {
namespace {

using namespace std::chrono_literals;

/// Rank 1 is late, so rank 0's operation is still pending when it does something that waits for the whole device.
void behindPendingOperation(const Buffers& buffers, int round, const std::function<void()>& action) {
  buffers.fill(round + buffers.comm.rank());
  if (buffers.comm.rank() == 1) std::this_thread::sleep_for(30ms);
  buffers.allReduce();
  action();
  buffers.expect(2 * round + 1);
}

void groupedAgainstUngrouped(const Buffers& buffers, bool sendsFirst) {
  const int rank = buffers.comm.rank();
  buffers.fill(rank + (sendsFirst ? 50 : 60));
  if (rank == 0) {
    buffers.exchange(1);
  } else {
    sendsFirst ? buffers.send(0) : buffers.recv(0);
    sendsFirst ? buffers.recv(0) : buffers.send(0);
  }
  buffers.expect(1 - rank + (sendsFirst ? 50 : 60));
}

void tryToStall(Communicator& comm) {
  const Buffers buffers(comm);
  void* spare = nullptr;
  expectOk(cudaMalloc(&spare, 64 << 20));
  behindPendingOperation(buffers, 1, [&] { expectOk(cudaFree(spare)); });
  behindPendingOperation(buffers, 2, [&] { launchColdKernel(buffers.stream()); });
  behindPendingOperation(buffers, 3, [&] { launchColdKernel(buffers.stream()); });
  groupedAgainstUngrouped(buffers, true);
  groupedAgainstUngrouped(buffers, false);
  const int peer = 1 - comm.rank();
  replay(
      buffers, [&] { buffers.allReduce(); }, [](int round) { return 2 * round + 1; });
  replay(
      buffers, [&] { buffers.exchange(peer); }, [&](int round) { return round + peer; });
}

/// One lane of NCCL's beside lanes of ours: rank 0 is grouped, and its peers force both kinds to progress together.
void tryToStallBesideNccl(Communicator& comm) {
  const Buffers buffers(comm);
  // NCCL connects at first use, which holds up the caller.
  if (comm.rank() < 2) buffers.exchange(1 - comm.rank());
  for (const int first : {1, 2}) {
    const int second = 3 - first;
    buffers.fill(10 * first + comm.rank());
    if (comm.rank() == 0) {
      const Group group;
      buffers.send(first);
      buffers.recv(second);
    } else if (comm.rank() == first) {
      buffers.recv(0);
      buffers.send(second);
    } else {
      buffers.recv(first);
      buffers.send(0);
    }
    buffers.expect(10 * first + (comm.rank() == 0 ? second : comm.rank() == first ? 0 : first));
  }
}

class Stalls : public OnCard {
protected:
  static void withEveryGate() {
    letNcclShareTheCard();
    for (const char* gates : everyGate) {
      SCOPED_TRACE(gates);
      Job("cuda/a cuda/b", {{"HETCCL_GATES", gates}}).onProcesses(tryToStall);
    }
    Job("cuda/a cuda/a cuda/b").onProcesses(tryToStallBesideNccl);
  }
};

TEST_F(Stalls, NoneByDefault) { withEveryGate(); }

TEST_F(Stalls, NoneWithOneHardwareQueue) {
  setenv("CUDA_DEVICE_MAX_CONNECTIONS", "1", 1);
  withEveryGate();
}

TEST_F(Stalls, NoneWithBlockingLaunches) {
  setenv("CUDA_LAUNCH_BLOCKING", "1", 1);
  withEveryGate();
}

/// A copy to pageable memory holds up the thread that enqueues it. With IPC, such buffers pass through the device.
TEST_F(Stalls, NoneInAGroupOfTransfersOfPageableMemory) {
  Job("cuda cuda cuda", {{"HETCCL_NATIVE", "0"}, {"HETCCL_TIMEOUT", "20"}}).onProcesses([](Communicator& comm) {
    const std::array<int, 2> sent{comm.rank(), comm.rank() + 10};
    std::array<int, 2> received{};
    const int before = (comm.rank() + 2) % 3;
    {
      const Group group;
      for (int& value : received) comm.recv(&value, 1, before);
      for (const int& value : sent) comm.send(&value, 1, (comm.rank() + 1) % 3);
    }
    comm.synchronize();
    EXPECT_EQ(received, (std::array{before, before + 10}));
  });
}

TEST_F(Stalls, AnAbortReleasesAHeldStream) {
  for (const char* gates : everyGate) {
    Job("cuda/a host", {{"HETCCL_GATES", gates}}).onProcesses([](Communicator& comm) {
      const Buffers buffers(comm);
      comm.barrier(buffers.stream());
      comm.synchronize(buffers.stream());
      if (comm.rank() == 1) {
        std::this_thread::sleep_for(50ms);
        comm.revoke();
      } else {
        EXPECT_THROW((buffers.allReduce(), comm.synchronize(buffers.stream())), Exception);
        expectOk(cudaStreamSynchronize(buffers.stream()));
      }
      comm.abort();
    });
  }
}

}  // namespace
}  // namespace hetccl::test
