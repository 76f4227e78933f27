#include <sched.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <set>
#include <sstream>

#include "base/expect.hpp"
#include "support/process.hpp"

namespace hetccl::test {
namespace {

Finished runScript(std::vector<std::string> words, const std::string& script) {
  words.insert(words.begin(), {HETCCL_COMMAND, "run"});
  words.insert(words.end(), {"--", "sh", "-c", script});
  return runProgram(words);
}

std::multiset<std::string> linesIn(const std::string& text) {
  std::multiset<std::string> lines;
  std::istringstream stream(text);
  for (std::string line; std::getline(stream, line);) lines.insert(line);
  return lines;
}

using Lines = std::multiset<std::string>;

/// Each rank starts a child in another session that ignores SIGTERM. When all have, rank 1 does `then`, in which
/// $launcher is the command's process. `cat` ends only when every process of the job has, since they all hold its pipe.
Finished runUntilNoneIsLeft(const std::string& then) {
  const std::string rank = fmt::format(
      R"(setsid sh -c 'trap "" TERM; touch "$0/$RANK"; sleep 250' "$0" &
         until [ -e "$0/0" -a -e "$0/1" ]; do sleep 0.02; done
         launcher=$(cut -d' ' -f4 /proc/$PPID/stat)
         if [ $RANK = 1 ]; then {}; fi
         sleep 250)",
      then);
  const auto start = std::chrono::steady_clock::now();
  Finished finished = runProgram(
      {"sh", "-c", R"(d=$(mktemp -d); { "$0" run -n 2 -- sh -c "$1" "$d" 3>&1; echo "status $?"; } | cat; rm -r "$d")",
       HETCCL_COMMAND, rank});
  EXPECT_LT(std::chrono::steady_clock::now() - start, std::chrono::seconds(200)) << "a process was left";
  return finished;
}

TEST(Run, EachRankLearnsItsPlaceAndDevice) {
  const Finished job = runScript({"-n", "3", "--devices", "CUDA:1, host"},
                                 "echo $HETCCL_RANK/$HETCCL_WORLD_SIZE $RANK/$WORLD_SIZE $LOCAL_RANK $HETCCL_DEVICE");
  EXPECT_EQ(linesIn(job.out), (Lines{"[0] 0/3 0/3 0 cuda:1", "[1] 1/3 1/3 1 host", "[2] 2/3 2/3 2 cuda:1"}));
  EXPECT_EQ(job.status, 0);
}

TEST(Run, EachJobHasOneFreshSecret) {
  const auto secret = [] {
    const Lines lines = linesIn(runScript({"-n", "2", "--no-label"}, "echo $HETCCL_TOKEN").out);
    EXPECT_EQ(lines.count(*lines.begin()), 2U);
    return *lines.begin();
  };
  EXPECT_NE(secret(), secret());
}

TEST(Run, LinesStayWholeAndOnTheirStream) {
  const Finished job = runScript({"-n", "2"}, "printf a; printf c >&2; sleep 0.1; echo b; seq 30000 >&2; printf end");
  EXPECT_EQ(linesIn(job.out), (Lines{"[0] ab", "[0] end", "[1] ab", "[1] end"}));
  const Lines errors = linesIn(job.err);
  EXPECT_EQ(errors.size(), 60000U);
  EXPECT_EQ(errors.count("[1] c1") + errors.count("[0] 30000"), 2U);
}

TEST(Run, ArgumentsArriveAsTheyAre) {
  EXPECT_EQ(
      runProgram({HETCCL_COMMAND, "run", "-n", "1", "--", "printf", "<%s>", "[1,2]", "", "-n", "--", "bench"}).out,
      "[0] <[1,2]><><-n><--><bench>\n");
  EXPECT_EQ(runProgram({HETCCL_COMMAND, "run", "-n", "1", "echo", "--no-label"}).out, "[0] --no-label\n");
}

TEST(Run, RanksGetEqualSharesOfTheCoresIfThereAreEnough) {
  cpu_set_t mask;
  ASSERT_EQ(sched_getaffinity(0, sizeof mask, &mask), 0);
  const int cores = CPU_COUNT(&mask);
  if (cores < 2) GTEST_SKIP() << "there is only one core";
  const auto shares = [](int ranks, const char* option) {
    return linesIn(runScript({"-n", std::to_string(ranks), option}, "env -u OMP_NUM_THREADS nproc").out);
  };
  EXPECT_EQ(shares(2, "--no-label").count(std::to_string(cores / 2)), 2U);
  EXPECT_EQ(shares(2, "--no-bind").count(fmt::format("[1] {}", cores)), 1U);
  EXPECT_EQ(shares(cores + 1, "--no-label").count(std::to_string(cores)), cores + 1U);
}

TEST(Run, PoclGetsAThreadForEachCoreOfTheRankUnlessToldOtherwise) {
  const std::vector<std::string> command{HETCCL_COMMAND, "run", "-n", "1",
                                         "--",           "sh",  "-c", "echo $POCL_MAX_PTHREAD_COUNT"};
  cpu_set_t mask;
  ASSERT_EQ(sched_getaffinity(0, sizeof mask, &mask), 0);
  EXPECT_EQ(runProgram(command, {"POCL_MAX_PTHREAD_COUNT="}).out, fmt::format("[0] {}\n", CPU_COUNT(&mask)));
  EXPECT_EQ(runProgram(command, {"POCL_MAX_PTHREAD_COUNT=77"}).out, "[0] 77\n");
}

TEST(Run, FirstFailureEndsEveryProcessAndGivesItsStatus) {
  const Finished job = runUntilNoneIsLeft("exit 7");
  EXPECT_EQ(job.out, "status 7\n");
  EXPECT_TRUE(says(job.err, "rank 1 exited with status 7"));
}

TEST(Run, CrashIsTheCauseThoughASurvivorEndsFirst) {
  const Finished job = runScript({"-n", "2"}, "[ $RANK = 0 ] && exit 1; sleep 0.05; kill -KILL $$");
  EXPECT_EQ(job.status, 137);
  EXPECT_TRUE(says(job.err, "rank 1 was killed by signal 9"));
}

TEST(Run, InterruptedOrKilledLauncherLeavesNoProcess) {
  EXPECT_EQ(runUntilNoneIsLeft("kill -INT $launcher").out, "status 130\n");
  EXPECT_EQ(runUntilNoneIsLeft("kill -KILL $launcher").out, "status 137\n");
  EXPECT_EQ(runUntilNoneIsLeft("kill -KILL $PPID").out, "status 137\n");
}

TEST(Run, JobEndsWhenNobodyReadsItsOutput) {
  EXPECT_EQ(runProgram({"sh", "-c", R"("$0" run -n 1 -- yes | head -n 1)", HETCCL_COMMAND}).out, "[0] y\n");
}

TEST(Run, NcclPreloadsTheStandInOfEachRanksVendor) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "a library built with ASan cannot be preloaded into a shell";
#endif
  EXPECT_EQ(linesIn(runScript({"--nccl", "--devices", "cuda,hip:1"}, "echo ${LD_PRELOAD##*/}").out),
            (Lines{"[0] libnccl.so.2", "[1] librccl.so.1"}));
}

TEST(Run, MistakesAreNamed) {
  const Finished missing = runProgram({HETCCL_COMMAND, "run", "-n", "2", "--", "/no/such"});
  EXPECT_EQ(missing.status, 127);
  EXPECT_TRUE(says(missing.err, "cannot start /no/such"));
  EXPECT_TRUE(says(runProgram({HETCCL_COMMAND, "run", "-n", "2"}).err, "name a program"));
  EXPECT_TRUE(says(runScript({}, "true").err, "-n is required"));
  EXPECT_TRUE(says(runScript({"-n", "0"}, "true").err, "1 to 4096"));
  EXPECT_TRUE(says(runScript({"-n", "1", "--lable"}, "true").err, "--lable is not an option"));
  EXPECT_TRUE(says(runScript({"-n", "1", "--devices", "host,host"}, "true").err, "only 1 ranks"));
  EXPECT_TRUE(says(runScript({"--devices", "cuda:x"}, "true").err, "'x' is not"));
}

}  // namespace
}  // namespace hetccl::test
