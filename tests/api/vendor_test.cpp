// The mock vendor stands in for a GPU: the host cannot touch its memory, and it has a collective library of its own.
#include <fmt/core.h>

#include "api/expect.hpp"
#include "plugins/mock/mock.hpp"

namespace hetccl::test {
namespace {

/// In the layout, each `*` becomes a device of its own, of the variant.
Job mockJob(mock::Variant variant, std::string layout, Job::Settings settings = {}) {
  for (int index = variant; layout.find('*') != std::string::npos; index += mock::variantCount) {
    layout.replace(layout.find('*'), 1, fmt::format("mock:{}", index));
  }
  settings["HETCCL_PLUGIN_PATH"] = HETCCL_MOCK_FOLDER;
  return Job(layout, settings);
}

TEST(Vendors, EveryVariantByItself) {
  for (int variant = 0; variant < mock::variantCount; ++variant) {
    mockJob(mock::Variant(variant), "* * *").onThreads(exercise);
  }
}

TEST(Vendors, EveryVariantBesideOthers) {
  for (int variant = 0; variant < mock::variantCount; ++variant) {
    mockJob(mock::Variant(variant), "* host * opencl@far").onThreads(exercise);
  }
}

void exerciseClusters(const char* way) {
  for (const char* layout : {"*/a */b", "*/a@x */a@x */b@y */b@y", "*/a */a */a */b", "*/a */b */a */b */a",
                             "*/a@x */b@y */b@y */c@y */c@y */c@z */c@z", "*/a */b */c */d */d */b"}) {
    mockJob(mock::kernelAndNative, layout, {{"HETCCL_REDUCE", way}}).onThreads(exercise);
  }
}

TEST(Vendors, ClustersReducedByKernels) { exerciseClusters("kernel"); }
TEST(Vendors, ClustersReducedByBorderCommunicators) { exerciseClusters("border"); }
TEST(Vendors, ClustersReducedByTheHost) { exerciseClusters("host"); }

TEST(Vendors, WithTheDefaultBudget) {
  for (const char* layout : {"* *", "*/a */a */b@far */b@far"}) {
    mockJob(mock::kernelAndNative, layout, {{"HETCCL_BUFFER_SIZE", "64M"}}).onThreads([](Communicator& comm) {
      Exerciser(comm, 6 * MiB).everyCollective();
    });
  }
}

TEST(Vendors, AsProcesses) {
  mockJob(mock::kernelAndNative, "*/a */a */b@far */b@far").onProcesses(exercise);
  mockJob(mock::kernelOnly, "* * * host").onProcesses(exercise);
}

/// What the vendor is asked to do for a large AllReduce of device memory.
mock::Counts workOf(const Job& job) {
  const mock::Counts before = mock::counts();
  job.onThreads([](Communicator& comm) {
    const Buffer<float> buffer(comm, 100'000);
    comm.allReduce(buffer.data(), buffer.data(), buffer.size());
    comm.synchronize();
  });
  return {mock::counts().reductions - before.reductions, mock::counts().nativeCalls - before.nativeCalls};
}

TEST(Vendors, TheSettingsDecideWhoAdds) {
  const auto expectWork = [](const char* layout, const Job::Settings& settings, bool kernel, bool library) {
    const mock::Counts work = workOf(mockJob(mock::kernelAndNative, layout, settings));
    EXPECT_EQ(work.reductions > 0, kernel) << layout << testing::PrintToString(settings);
    EXPECT_EQ(work.nativeCalls > 0, library) << layout << testing::PrintToString(settings);
  };
  expectWork("* * *", {}, false, true);
  expectWork("* * *", {{"HETCCL_NATIVE", "off"}}, true, false);
  expectWork("*/a */a */b */b", {{"HETCCL_REDUCE", "kernel"}}, true, true);
  expectWork("*/a */a */b */b", {{"HETCCL_REDUCE", "border"}}, false, true);
  expectWork("*/a */b", {{"HETCCL_REDUCE", "host"}}, false, false);
}

TEST(Vendors, ACapturedGraphReplaysBetweenOtherCalls) {
  for (const char* layout : {"*/a */b", "*/a */a */b@far", "* * *"}) {
    mockJob(mock::kernelAndNative, layout).onThreads([](Communicator& comm) {
      std::vector<int> values(100'000);
      const Buffer<int> buffer(comm, values.size());
      const Stream stream(comm);
      mock::beginCapture(stream.get());
      comm.allReduce(buffer.data(), buffer.data(), buffer.size(), hetcclSum, stream.get());
      const std::unique_ptr<mock::Graph, void (*)(mock::Graph*)> graph(mock::endCapture(stream.get()), mock::destroy);

      for (int round = 1; round <= 4; ++round) {
        std::fill(values.begin(), values.end(), round);
        comm.copy(values.data(), buffer.data(), values.size(), stream.get());
        mock::replay(graph.get(), stream.get());
        comm.allReduce(buffer.data(), buffer.data(), buffer.size(), hetcclMax, stream.get());
        mock::replay(graph.get(), stream.get());
        comm.copy(buffer.data(), values.data(), values.size(), stream.get());
        comm.synchronize(stream.get());
        EXPECT_TRUE(values == std::vector(values.size(), round * comm.size() * comm.size())) << round;
      }
    });
  }
}

TEST(Vendors, AMismatchInsideTheVendorsLibraryIsStillReported) {
  mockJob(mock::kernelAndNative, "* * *", {{"HETCCL_LOG", "off"}}).onThreads([](Communicator& comm) {
    const Buffer<float> buffer(comm, comm.rank() == 1 ? 2048 : 1024);
    const std::string message = errorOf([&] {
      comm.allReduce(buffer.data(), buffer.data(), buffer.size());
      comm.synchronize();
    });
    EXPECT_THAT(message, HasSubstr("2048"));
  });
}

}  // namespace
}  // namespace hetccl::test
