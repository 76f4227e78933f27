// Stalls are planted, and both the ranks' own messages and `hetccl report` must say what they are.
#include <fstream>
#include <nlohmann/json.hpp>

#include "faults/faults.hpp"

namespace hetccl::test {
namespace {

/// Ranks that warn of a stall at once, and write to the scratch folder.
Job watchfulJob(const std::string& layout, Job::Settings settings = {}) {
  settings.insert({{"HETCCL_RECORDS", ScratchFolder::path()}, {"HETCCL_WARN_AFTER", "0.3"}});
  return faultyJob(layout, settings);
}

/// Returns once `hetccl report` says all this, whichever ranks have warned by then. A rank warns once, perhaps before
/// the others have stalled, so the rank that calls this keeps its own record fresh.
void awaitReport(const Communicator& comm, const testing::Matcher<std::string>& matcher) {
  std::string report;
  eventually([&] {
    std::this_thread::sleep_for(200ms);
    recordOf(comm);
    return matcher.Matches(report = runHetccl("report " + ScratchFolder::path()).out);
  });
  EXPECT_THAT(report, matcher);
}

void clearRecords() {
  for (const auto& entry : std::filesystem::directory_iterator(ScratchFolder::path())) std::filesystem::remove(entry);
}

TEST(Stalls, TheWarningNamesTheLateRankAndNotThoseThatWait) {
  const ScratchFolder folder;
  for (const char* layout : {"host host host host", "host@a host@b host@c host@d", "mock:0 mock:6 mock:12 mock:18",
                             "mock:1/a host/b opencl@far host/b"}) {
    const auto ranks =
        watchfulJob(layout, {{"HETCCL_WARN_AFTER", sanitized ? "2" : "1"}}).tryOnProcesses([](Communicator& comm) {
          const Buffer<int> buffer(comm, 100'000);
          const auto call = [&] {
            comm.allReduce(buffer.data(), buffer.data(), buffer.size(), hetcclMax);
            comm.synchronize();
          };
          call();
          comm.split(HETCCL_SPLIT_NOCOLOR, 0);  // So that no other rank is late.
          if (comm.rank() == 2) {
            awaitReport(comm,
                        AllOf(ContainsRegex("verdict +application"), Not(HasSubstr("no record")),
                              ContainsRegex("for rank 2 [^;]*, which has not made that call, and whose last call was "
                                            "allreduce #1 .count 100000, int32, max")));
          }
          call();
        });
    for (Rank rank = 0; rank < std::ssize(ranks); ++rank) {
      EXPECT_EQ(ranks[rank].status, 0) << layout << ranks[rank].out << ranks[rank].err;
      if (rank == 2) continue;
      EXPECT_THAT(ranks[rank].err, ContainsRegex("in allreduce #2 for rank 2 [^;]*, which has not made that call"))
          << layout;
    }
    if (!ranks.empty()) clearRecords();
  }
}

TEST(Stalls, TheTimeoutPrintsACycleAcrossCommunicators) {
  const ScratchFolder folder;
  const auto ranks =
      watchfulJob("host host host@far", {{"HETCCL_WARN_AFTER", "30"}}).tryOnProcesses([](Communicator& comm) {
        // Pair i lacks rank i, so no rank is in all that make the cycle. Pair 2 starts last, and it alone times out.
        std::vector<Communicator> pairs;
        for (Rank outsider = 0; outsider < 3; ++outsider) {
          const int color = comm.rank() == outsider ? HETCCL_SPLIT_NOCOLOR : 0;
          pairs.push_back(comm.split(color, 0, {{"HETCCL_TIMEOUT", outsider == 2 ? "3" : "20"}}));
        }
        const Communicator& first = pairs[(comm.rank() + 1) % 3];
        const std::string message = errorOf([&] { comm.rank() == 0 ? first.barrier() : void(sumOver(first, 1)); });
        if (comm.rank() != 1) return;
        EXPECT_THAT(message,
                    AllOf(HasSubstr("HETCCL_TIMEOUT"), ContainsRegex("cycle: rank 1 [^;]*allreduce #1[^;]*; "
                                                                     "rank 0 [^;]*barrier #1 of communicator[^;]*; "
                                                                     "rank 1 [^;]*allreduce #1 of communicator")));
        EXPECT_THAT(outputOf("report " + ScratchFolder::path()), ContainsRegex("verdict +deadlock"));
      });
  for (const Finished& rank : ranks) EXPECT_EQ(rank.status, 0) << rank.out << rank.err;
}

TEST(Stalls, RanksThatAllReceiveFirstAreADeadlock) {
  const ScratchFolder folder;
  watchfulJob("host host@b mock:1@b", {{"HETCCL_LOG", "off"}}).onThreads([](Communicator& comm) {
    std::jthread judge;
    if (comm.rank() == 0) {
      judge = std::jthread([&] {
        awaitReport(comm, AllOf(ContainsRegex("verdict +deadlock"), ContainsRegex("rank 0 [^;]* recv #1 for rank 1"),
                                ContainsRegex("rank 1 [^;]* recv #1 for rank 2"),
                                ContainsRegex("rank 2 [^;]* recv #1 for rank 0")));
        comm.revoke();
      });
    }
    int value = 0;
    const std::string message = errorOf([&] {
      comm.recv(&value, 1, (comm.rank() + 1) % 3);
      comm.synchronize();
    });
    EXPECT_THAT(message, testing::StartsWith("recv #1: rank 0"));
  });
}

TEST(Stalls, ASendBehindAnotherCallOfItsStreamIsHeadOfLineBlocking) {
  const ScratchFolder folder;
  for (const char* layout : {"host host host", "mock:1 host host@far"}) {
    watchfulJob(layout, {{"HETCCL_LOG", "off"}}).onThreads([](Communicator& comm) {
      int value = 0;
      const Buffer<int> buffer(comm, 2);
      const Stream stream(comm);
      if (comm.rank() == 0) {
        comm.recv(buffer.data(), 1, 2, stream.get());
        comm.send(buffer.data(), 1, 1, stream.get());
        comm.synchronize(stream.get());
      } else if (comm.rank() == 1) {
        comm.recv(&value, 1, 0);
      } else {
        awaitReport(comm, AllOf(ContainsRegex("verdict +head-of-line blocking"), HasSubstr("behind other work")));
        comm.send(&value, 1, 0);
      }
    });
    clearRecords();
  }
}

TEST(Stalls, ARankThatIsAlwaysLateIsASlowRank) {
  const ScratchFolder folder;
  faultyJob("host host host@far host@far", {{"HETCCL_RECORDS", ScratchFolder::path()}})
      .onThreads([](Communicator& comm) {
        for (int call = 0; call < 10; ++call) {
          if (comm.rank() == 2) std::this_thread::sleep_for(100ms);
          sumOver(comm, 1);
        }
        recordOf(comm);
      });
  const auto report = nlohmann::json::parse(outputOf("report --json " + ScratchFolder::path())).at(0);
  EXPECT_EQ(report["verdict"], "slow rank");
  EXPECT_THAT(report["because"], testing::StartsWith("rank 2"));
}

TEST(Stalls, AChokedLinkIsCongestion) {
  const std::string choke =
      "PATH=$PATH:/sbin; ip link set lo up && tc qdisc add dev lo root tbf rate 4mbit burst 80k limit 4m";
  if (std::getenv("TEST_CHOKED") == nullptr) {
    if (runProgram({"unshare", "-rn", "sh", "-c", choke}).status != 0)
      GTEST_SKIP() << "it needs user namespaces and tc";
    const Finished inner = runProgram({"unshare", "-rn", "sh", "-c", choke + " && exec \"$@\"", "sh",
                                       std::filesystem::read_symlink("/proc/self/exe"), "--gtest_filter=*AChokedLink*"},
                                      {"TEST_CHOKED=1"});
    EXPECT_EQ(inner.status, 0) << inner.out << inner.err;
    return;
  }
  const ScratchFolder folder;
  faultyJob("host@a host@b", {{"HETCCL_RECORDS", ScratchFolder::path()}}).onThreads([](Communicator& comm) {
    std::vector<int> values(60'000);
    for (int call = 0; call < 2; ++call) comm.allReduce(values.data(), values.data(), values.size());
    recordOf(comm);
  });
  EXPECT_THAT(outputOf("report " + ScratchFolder::path()), ContainsRegex("verdict +congestion"));
}

TEST(Records, AnErrorLeavesPrivateOnesWithoutTheSecretAndSuccessLeavesNone) {
  const ScratchFolder folder;
  const std::vector<std::string> environment = {"TMPDIR=" + ScratchFolder::path(),
                                                "HETCCL_RECORDS=", "HETCCL_TOKEN=open-sesame-0123456789"};
  const auto records = std::filesystem::path(ScratchFolder::path()) / fmt::format("hetccl-{}", geteuid());
  outputOf("run -n 2 -- HETCCL bench allreduce -b 8 -e 8", environment);
  EXPECT_FALSE(std::filesystem::exists(records));
  EXPECT_THAT(complaintOf("report", environment), HasSubstr("no rank has written"));

  const std::string steps = outputOf("run -n 3 -- " SHRINK_EXAMPLE, environment);
  EXPECT_THAT(steps, AllOf(HasSubstr("step 2: 3 ranks"), HasSubstr("step 3: 2 ranks"), HasSubstr("step 5: 2 ranks")));
  EXPECT_THAT(outputOf("report", environment),
              AllOf(ContainsRegex("no record of +rank 0\n"), ContainsRegex("first message +allreduce #4")));
  EXPECT_EQ(std::filesystem::status(records).permissions(), std::filesystem::perms::owner_all);
  EXPECT_EQ(runProgram({"grep", "-r", "sesame", records}).status, 1);

  std::filesystem::permissions(records, std::filesystem::perms::all);
  const Finished refused = runHetccl("run -n 2 -- " SHRINK_EXAMPLE, environment);
  EXPECT_EQ(refused.status, 0);
  EXPECT_THAT(refused.out + refused.err, HasSubstr("not a folder of this user's alone"));
}

TEST(Records, ReportNamesWhatIsWrongWithAFileAndPrintsItsTextAsText) {
  const ScratchFolder folder;
  std::string record;
  faultyJob("host@\x1b[2J").onThreads([&](Communicator& comm) { record = recordOf(comm); });
  const std::string file = ScratchFolder::path() + "/file";
  const auto reportOn = [&](const std::string& text) {
    std::ofstream(file) << text;
    const Finished finished = runHetccl("report " + file);
    return finished.out + finished.err;
  };
  auto json = nlohmann::json::parse(record);
  json["occasion"] = "\x1b[2Jgone";
  EXPECT_THAT(reportOn("\xef\xbb\xbf" + json.dump(2) + "\r\n"), AllOf(HasSubstr("[2Jgone"), Not(HasSubstr("\x1b"))));
  json["hetcclRecord"] = 2;
  EXPECT_THAT(reportOn(json.dump()), HasSubstr("version 1"));
  EXPECT_THAT(reportOn("{}"), HasSubstr("not a record"));
  EXPECT_THAT(reportOn(record.substr(0, record.size() / 2)), AllOf(HasSubstr(file), HasSubstr("parse error")));
  EXPECT_THAT(reportOn(std::string(100'000, '[')), HasSubstr("nested"));
  std::filesystem::resize_file(file, 65 * MiB);
  EXPECT_THAT(complaintOf("report " + file), HasSubstr("64 MiB"));
  EXPECT_THAT(complaintOf("report " + ScratchFolder::path()), HasSubstr("no record"));
}

TEST(Records, ATraceHasEveryChunksWaitsWorkAndTimeOnTheWire) {
  const ScratchFolder folder;
  constexpr size_t bytes = 4 * MiB;
  faultyJob("host@a mock:1@b", {{"HETCCL_RECORDS", ScratchFolder::path()}, {"HETCCL_TRACE", "on"}})
      .onThreads([](Communicator& comm) {
        const Buffer<int> buffer(comm, bytes / sizeof(int));
        comm.allReduce(buffer.data(), buffer.data(), buffer.size(), hetcclMax);
        if (comm.rank() == 0) std::this_thread::sleep_for(100ms);
        comm.broadcast(buffer.data(), buffer.data(), buffer.size(), 1);
        comm.synchronize();
      });
  std::map<std::string, size_t> bytesByName;
  int open = 0;
  for (const auto& entry : std::filesystem::directory_iterator(ScratchFolder::path())) {
    for (const auto& event : nlohmann::json::parse(std::ifstream(entry.path()))) {
      open += event["ph"] == "b" ? 1 : event["ph"] == "e" ? -1 : 0;
      if (event["ph"] == "b") bytesByName[event["name"]] += event["args"]["bytes"].get<size_t>();
    }
  }
  using testing::Key;
  using testing::Pair;
  EXPECT_EQ(open, 0);
  EXPECT_THAT(bytesByName, ElementsAre(Key("copy"), Key("credit wait"), Key("data wait"), Pair("reduction", bytes),
                                       Pair("wire", 3 * bytes)));
}

}  // namespace
}  // namespace hetccl::test
