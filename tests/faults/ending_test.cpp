// However a communicator ends, the process gets its thread, streams and memory back.
#include <sys/wait.h>

#include <csignal>
#include <deque>
#include <fstream>
#include <nlohmann/json.hpp>

#include "faults/faults.hpp"

namespace hetccl::test {
namespace {

constexpr std::array faultyPairs = {"host host",     "host@a host@b", "opencl host",
                                    "mock:0 mock:6", "mock:1 host",   "mock:1@a mock:7@b"};

/// Checked calls on device memory, until one fails.
void sumUntilFailure(const Communicator& comm, size_t count, const std::function<void(int)>& afterIssuing = {}) {
  std::vector<int> values(count);
  const Buffer<int> buffer(comm, count);
  const Stream stream(comm);
  for (int call = 1;; ++call) {
    std::ranges::fill(values, call);
    comm.copy(values.data(), buffer.data(), count, stream.get());
    comm.allReduce(buffer.data(), buffer.data(), count, hetcclSum, stream.get());
    if (afterIssuing) afterIssuing(call);
    comm.synchronize(stream.get());
    comm.copy(buffer.data(), values.data(), count, stream.get());
    comm.synchronize(stream.get());
    ASSERT_TRUE(values == std::vector(count, call * comm.size())) << "call " << call << " was wrong, and succeeded";
  }
}

pid_t processOfRank(const Communicator& comm, Rank rank) { return sumOver(comm, comm.rank() == rank ? getpid() : 0); }

/// The peer is stopped inside its call. When it goes on, the rings hold whatever the released stream has written.
TEST(Endings, AnAbortNeedsNoPeerAndItsLeftoversAreNeverTakenForData) {
  for (const char* layout : faultyPairs) {
    faultyJob(layout).onProcesses([](Communicator& world) {
      const pid_t peer = processOfRank(world, 1);
      for (const size_t count : {100, 300'000}) {
        Communicator comm = world.split(0, 0);
        if (comm.rank() == 1) {
          EXPECT_THAT(errorOf([&] { sumUntilFailure(comm, count); }), HasSubstr("rank 0"));
          continue;
        }
        const Buffer<int> buffer(world, count);
        const Stream stream(world);
        const std::vector ones(count, 1);
        world.copy(ones.data(), buffer.data(), count, stream.get());
        std::this_thread::sleep_for(20ms);
        kill(peer, SIGSTOP);
        for (int call = 0; call < 3; ++call)
          comm.allReduce(buffer.data(), buffer.data(), count, hetcclSum, stream.get());
        const auto start = std::chrono::steady_clock::now();
        comm.abort();
        world.synchronize(stream.get());
        EXPECT_LT(std::chrono::steady_clock::now() - start, 10s) << "it waited for the timeout";
        kill(peer, SIGCONT);
      }
    });
  }
}

TEST(Endings, AnAbortRightAfterAStreamHasFinishedFailsNobody) {
  for (const char* layout : {"host@a host@b", "mock:1 mock:7"}) {
    faultyJob(layout).onThreads([](Communicator& world) {
      const Buffer<int> buffer(world, 1);
      const Stream stream(world);
      for (int round = 0; round < 15; ++round) {
        Communicator comm = world.split(0, 0);
        comm.allReduce(buffer.data(), buffer.data(), 1, hetcclMax, stream.get());
        comm.synchronize(stream.get());
        if (comm.rank() == 0) comm.abort();
        sumOver(world, 1);
        EXPECT_TRUE(world.rank() == 0 || !hasFailed(comm));
      }
    });
  }
}

TEST(Endings, DestroyAfterAnErrorReleasesTheStream) {
  for (const char* layout : faultyPairs) {
    faultyJob(layout, {{"HETCCL_LOG", "off"}}).onThreads([](Communicator& world) {
      const Buffer<int> buffer(world, 100'000);
      const Stream stream(world);
      {
        const Communicator comm = world.split(0, 0);
        if (comm.rank() == 0) comm.allReduce(buffer.data(), buffer.data(), buffer.size(), hetcclSum, stream.get());
        sumOver(world, 1);
        if (comm.rank() == 1) comm.revoke();
        EXPECT_TRUE(eventually([&] { return hasFailed(comm); }));
      }
      EXPECT_TRUE(eventually([&] { return world.idle(stream.get()); }));
    });
  }
}

size_t entriesIn(const char* folder) { return std::distance(std::filesystem::directory_iterator(folder), {}); }

std::string textOf(const char* file) { return (std::ostringstream() << std::ifstream(file).rdbuf()).str(); }

TEST(Endings, DestroyAndAbortDoNotWaitForACapturedGraph) {
  for (const char* layout : {"mock:0 mock:6", "mock:1 mock:7@far"}) {
    faultyJob(layout, {{"HETCCL_LOG", "off"}}).onThreads([](Communicator& world) {
      const Buffer<int> buffer(world, 1000);
      const Stream stream(world);
      for (const bool stuck : {false, true}) {
        Communicator comm = world.split(0, 0);
        mock::beginCapture(stream.get());
        comm.allReduce(buffer.data(), buffer.data(), buffer.size(), hetcclMax, stream.get());
        const std::unique_ptr<mock::Graph, void (*)(mock::Graph*)> graph(mock::endCapture(stream.get()), mock::destroy);
        if (!stuck || comm.rank() == 0) mock::replay(graph.get(), stream.get());
        if (!stuck) comm.synchronize(stream.get());
        if (stuck && comm.rank() == 0) {
          for (int queued = 0; queued < 200; ++queued) mock::replay(graph.get(), stream.get());
          const auto begun = [&] { return !nlohmann::json::parse(recordOf(comm))["self"]["calls"].empty(); };
          ASSERT_TRUE(eventually(begun));
          comm.abort();
        }
        comm = world.split(HETCCL_SPLIT_NOCOLOR, 0);  // Destroys it, while the graph lives.
        EXPECT_TRUE(eventually([&] { return world.idle(stream.get()); }));
      }
    });
  }
  // An aborted communicator ends with its last graph.
  const auto isOurs = [](const auto& task) { return textOf((task.path() / "comm").c_str()).starts_with("hetccl"); };
  EXPECT_TRUE(
      eventually([&] { return std::none_of(std::filesystem::directory_iterator("/proc/self/task"), {}, isOurs); }));
}

TEST(Endings, AProcessThatNeverReleasesAFailedStreamExitsWithTheCause) {
  for (const char* layout : {"mock:1 host", "opencl host@far"}) {
    const auto ranks = faultyJob(layout, {{"HETCCL_EXIT_AFTER", "0.2"}}).tryOnProcesses([](Communicator& comm) {
      const Buffer<int> buffer(comm, 1000);
      const Stream stream(comm);
      comm.allReduce(buffer.data(), buffer.data(), 10 + comm.rank(), hetcclSum, stream.get());
      if (comm.rank() == 0) std::this_thread::sleep_for(30s);  // As in the vendor's own synchronize.
      errorOf([&] { comm.synchronize(stream.get()); });
    });
    if (ranks.empty()) continue;
    EXPECT_EQ(ranks[0].status, 1);
    EXPECT_THAT(ranks[0].err, ContainsRegex("ending the process.*allreduce #1.*count 1[01]"));
    EXPECT_EQ(ranks[1].status, 0) << ranks[1].out;
  }
}

TEST(Endings, AThousandCommunicatorsOutOfStepNeverMixAndLeaveNothingBehind) {
  faultyJob("host host host@far").onProcesses([](Communicator& world) {
    Random own(world.rank());
    std::deque<Communicator> alive;
    const auto cycle = [&](int first, int last) {
      for (int generation = first; generation < last; ++generation) {
        EXPECT_EQ(sumOver(alive.emplace_back(world.split(0, generation)), generation), 3 * generation);
        if (own() % 2 == 0) alive.back().abort();
        while (alive.size() > own() % 4) alive.pop_front();
      }
      alive.clear();
      sumOver(world, 1);
    };
    const auto residentPages = [] {
      return std::stol(textOf("/proc/self/statm").substr(textOf("/proc/self/statm").find(' ')));
    };
    const size_t threads = entriesIn("/proc/self/task");
    cycle(0, 20);
    const size_t descriptors = entriesIn("/proc/self/fd");
    const long pages = residentPages();
    cycle(20, sanitized ? 50 : 1000);
    EXPECT_TRUE(eventually([&] { return entriesIn("/proc/self/fd") <= descriptors; }));
    EXPECT_TRUE(eventually([&] { return entriesIn("/proc/self/task") <= threads; }));
    EXPECT_TRUE(sanitized || residentPages() - pages < 256) << residentPages() - pages << " pages more";
    sumOver(world, 1);
  });
}

TEST(Endings, AChildThatIsForkedDuringAnOperationIsRefusedAndExitsCleanly) {
  for (const char* layout : {"host host host@far", "mock:1 mock:7 host@far"}) {
    faultyJob(layout).onProcesses([](Communicator& comm) {
      const auto child = [&] {
        alarm(15);
        const bool refused = hetcclBarrier(comm.get(), nullptr) == hetcclInvalidUsage &&
                             hetcclStreamSynchronize(comm.get(), nullptr) == hetcclInvalidUsage &&
                             std::string_view(hetcclGetLastError(comm.get())).find("forked") != std::string_view::npos;
        const bool maps = textOf("/proc/self/maps").find("memfd:hetccl ") != std::string::npos;
        const int status = !refused ? 2 : maps ? 3 : hetcclCommDestroy(comm.get()) != hetcclSuccess ? 4 : 0;
        // The leak checker would count all that the parent's other threads held.
        (sanitized ? _exit : std::exit)(status);
      };
      const auto forkOrEnd = [&](int call) {
        if (comm.rank() != 0) return;
        if (call == 5) return comm.revoke();
        const pid_t forked = fork();
        if (forked == 0) child();
        int status = -1;
        waitpid(forked, &status, 0);
        EXPECT_EQ(status, 0);
      };
      EXPECT_THAT(errorOf([&] { sumUntilFailure(comm, 300'000, forkOrEnd); }), HasSubstr("the application aborted"));
    });
  }
}

/// A container's usual limits, all at once.
TEST(Surroundings, AJobNeedsNoRootNoPtraceNoDevShmAndNoHonestHostname) {
  const ScratchFolder folder;
  const std::string hosts = ScratchFolder::path() + "/hosts";
  std::ofstream(hosts) << "127.0.0.1 localhost\n127.0.1.1 lonely\n";
  // The ranks end up in user namespaces of their own, as a user with no capability, and so cannot trace each other.
  const std::string confine = fmt::format(
      "PATH=$PATH:/sbin; ip link set lo up && hostname lonely && mount --bind {} /etc/hosts"
      " && mount -t tmpfs -o size=4k tmpfs /dev/shm",
      hosts);
  const std::string asNobody = "unshare --map-user=1000 --map-group=1000";
  const auto confined = [&](const std::string& command) {
    return runProgram({"unshare", "-rnmu", "sh", "-c", confine + " && " + command});
  };
  if (confined(asNobody + " true").status != 0) GTEST_SKIP() << "it needs user namespaces";
  const std::string rank =
      asNobody + " env ASAN_OPTIONS=detect_leaks=0 '" HETCCL_COMMAND "' bench allreduce -b 4M -e 4M -n 2 -w 0";
  const Finished finished =
      confined(fmt::format("'{}' run -n 3 -- env HETCCL_ROOT=lonely:29500 {}", HETCCL_COMMAND, rank));
  EXPECT_EQ(finished.status, 0) << finished.out << finished.err;
  EXPECT_THAT(finished.out, HasSubstr("4194304"));
}

}  // namespace
}  // namespace hetccl::test
