// Where NCCL would put our calls on the stream later than we make them.
#include <gmock/gmock.h>

#include "gpu/buffers.hpp"

namespace hetccl::test {
namespace {

class NcclGroups : public OnCard {
protected:
  /// `around` gets each AllReduce to make, in one cluster and in two, at once and in a graph.
  static void expectRightSums(const std::function<void(const std::function<void()>&)>& around) {
    letNcclShareTheCard();
    for (const char* layout : {"cuda/a cuda/a cuda/b cuda/b", "cuda cuda"}) {
      Job(layout).onProcesses([&](Communicator& comm) {
        const Buffers buffers(comm);
        const Buffer<int> seen(comm, elementCount);  // The result, as the stream's next command finds it.
        const auto sum = [size = comm.size()](int round) { return size * round + size * (size - 1) / 2; };
        const auto calls = [&] {
          around([&] {
            buffers.allReduce();
            comm.copy(buffers.out.data(), seen.data(), elementCount, buffers.stream());
          });
          comm.copy(seen.data(), buffers.out.data(), elementCount, buffers.stream());
        };
        buffers.fill(1 + comm.rank());
        calls();
        buffers.expect(sum(1));
        replay(buffers, calls, sum);
      });
    }
  }
};

TEST_F(NcclGroups, TheApplicationsOwnDoesNotHoldBackOurCalls) {
  expectRightSums([nccl = ApplicationsNccl()](const auto& calls) {
    ASSERT_EQ(nccl.groupStart(), 0);
    calls();
    EXPECT_EQ(nccl.groupEnd(), 0);
  });
}

TEST_F(NcclGroups, NonBlockingOnesAreAwaited) {
  setenv("NCCL_COMM_BLOCKING", "0", 1);
  expectRightSums([](const auto& calls) { calls(); });
}

TEST_F(NcclGroups, ThePerThreadStreamIsRefusedOnlyInsideTheApplications) {
  letNcclShareTheCard();
  const ApplicationsNccl nccl{};
  Job("cuda cuda").onProcesses([&](Communicator& comm) {
    const Buffer<int> value(comm, 1);
    const auto allReduce = [&] { comm.allReduce(value.data(), value.data(), 1, hetcclSum, cudaStreamPerThread); };
    allReduce();
    comm.synchronize(cudaStreamPerThread);
    if (comm.rank() == 0) {
      nccl.groupStart();
      EXPECT_THAT(allReduce, testing::ThrowsMessage<Exception>(testing::HasSubstr("cudaStreamPerThread")));
      nccl.groupEnd();
    }
    comm.abort();
  });
}

}  // namespace
}  // namespace hetccl::test
