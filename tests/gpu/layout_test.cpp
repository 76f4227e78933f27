#include <nlohmann/json.hpp>

#include "gpu/card.hpp"
#include "support/exercise.hpp"

namespace hetccl::test {
namespace {

using Layouts = OnCard;

size_t counterOf(const Communicator& comm, const char* name) {
  return nlohmann::json::parse(reportOf(comm, "counters")).at(name);
}

void expectNcclToBeRight(const std::string& layout) {
  for (const char* way : {"kernel", "border"}) {
    SCOPED_TRACE(way);
    Job(layout, {{"HETCCL_REDUCE", way}}).onProcesses([](Communicator& comm) {
      EXPECT_NE(nlohmann::json::parse(reportOf(comm, "topology"))["clusters"][0]["native"]["kinds"].get<int>(), 0);
      Exerciser(comm).everyCollective();
    });
  }
}

TEST_F(Layouts, ThePluginConformsWithEveryGate) {
  for (const std::string gates : everyGate) {
    const Finished doctor = runProgram({HETCCL_COMMAND, "doctor", "--check-plugin", "cuda"}, {"HETCCL_GATES=" + gates});
    EXPECT_EQ(doctor.status, 0) << gates << "\n" << doctor.out << doctor.err;
  }
}

TEST_F(Layouts, ACardBesideAHostIsRightWithEveryGate) {
  for (const char* gates : everyGate) Job("cuda host", {{"HETCCL_GATES", gates}}).onProcesses(exercise);
}

TEST_F(Layouts, TwoAndTwoRanksWithNcclAreRight) {
  letNcclShareTheCard();
  expectNcclToBeRight("cuda/a cuda/a cuda/b cuda/b");
}

TEST_F(Layouts, ThreeAndOneRanksWithNcclAreRight) {
  letNcclShareTheCard();
  expectNcclToBeRight("cuda/a cuda/a cuda/a cuda/b");
}

TEST_F(Layouts, RanksThatNcclRefusesUseOurAlgorithms) { Job("cuda cuda").onProcesses(exerciseLightly); }

void exchangeOverIpc(Communicator& comm) {
  const Stream stream(comm);
  const Buffer<int> buffer(comm, 300'001);
  std::vector<int> values(buffer.size(), comm.rank() + 1);
  comm.copy(values.data(), buffer.data(), values.size(), stream.get());
  comm.allReduce(buffer.data(), buffer.data(), values.size(), hetcclSum, stream.get());
  comm.synchronize(stream.get());
  comm.copy(buffer.data(), values.data(), values.size(), stream.get());
  comm.synchronize(stream.get());
  EXPECT_EQ(std::count(values.begin(), values.end(), 3), std::ssize(values));
  EXPECT_EQ(counterOf(comm, "hostStagedBytes"), 0);
  EXPECT_GT(counterOf(comm, "deviceStagedBytes"), 0);
}

TEST_F(Layouts, NoByteTouchesTheHostOverIpc) {
  const Job job("cuda cuda", {{"HETCCL_NATIVE", "0"}});
  job.onProcesses(exchangeOverIpc);
}

TEST_F(Layouts, IpcWorksBetweenThreads) { Job("cuda cuda", {{"HETCCL_NATIVE", "0"}}).onThreads(exchangeOverIpc); }

TEST_F(Layouts, PageableMemoryIsReadInStreamOrder) {
  Job("cuda/a cuda/b").onProcesses([](Communicator& comm) {
    const Stream stream(comm);
    const Buffer<int> onCard(comm, 1);
    int value = 1;
    if (comm.rank() == 1) usleep(30'000);
    comm.allReduce(&value, &value, 1, hetcclSum, stream.get());
    comm.allReduce(&value, onCard.data(), 1, hetcclSum, stream.get());
    comm.copy(onCard.data(), &value, 1, stream.get());
    comm.synchronize(stream.get());
    EXPECT_EQ(value, 4);
  });
}

/// Such a group is enqueued from other threads, where the handle names other streams.
TEST_F(Layouts, AGroupCannotMixThePerThreadStreamWithAnother) {
  Job("cuda").onProcesses([](Communicator& comm) {
    const Stream other(comm);
    hetcclGroupStart();
    comm.barrier(cudaStreamPerThread);
    comm.barrier(other.get());
    EXPECT_EQ(hetcclGroupEnd(), hetcclInvalidUsage);
    comm.barrier(cudaStreamPerThread);
    comm.synchronize(cudaStreamPerThread);
  });
}

TEST_F(Layouts, TheStandInIsNeverTakenForTheVendorsLibrary) {
  const Finished doctor = runProgram({HETCCL_COMMAND, "doctor"}, {"HETCCL_NATIVE_LIBRARY=" HETCCL_STAND_IN});
  EXPECT_NE(doctor.out.find("hetccl's own stand-in"), std::string::npos) << doctor.out << doctor.err;
}

TEST_F(Layouts, TcpIsRight) { Job("cuda/a@here cuda/b@there").onProcesses(exerciseLightly); }

TEST_F(Layouts, TheDefaultDeviceIsTheOneInUse) {
  const char* device = nullptr;
  check(hetcclCommDevice(nullptr, &device));
  EXPECT_STREQ(device, "host");
  ASSERT_EQ(cudaSetDevice(0), cudaSuccess);
  check(hetcclCommDevice(nullptr, &device));
  EXPECT_STREQ(device, "cuda:0");
}

}  // namespace
}  // namespace hetccl::test
