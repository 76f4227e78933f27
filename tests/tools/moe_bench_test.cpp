#include "tools/command.hpp"
#include "tools/scratch_file.hpp"

namespace hetccl::test {
namespace {

TEST(MoeBench, ChecksEveryKindOfRun) {
  for (const std::string options :
       {"", "--routing Skewed --fp8 --ranks 3", "--tokens 8 --capacity 16 --devices host,opencl"})
    EXPECT_THAT(outputOf("bench moe -n 1 " + options), testing::HasSubstr(" 0 wrong values"));
  EXPECT_THAT(complaintOf("bench moe --capacity 1"), testing::HasSubstr("its capacity is 1"));
}

TEST(MoeBench, AnOptionBeforeItsNameIsNotIgnored) {
  EXPECT_THAT(complaintOf("bench --devices opencl moe"), testing::HasSubstr("after moe, and not --devices"));
}

TEST(MoeBench, ReplaysARecordedRouting) {
  const ScratchFile recorded("routing.json", R"({"version": 1, "ranks": [[[0, 31], [5], [-1, 2]], []]})");
  const std::string replay = "bench moe --json --routing " + recorded.path;
  EXPECT_THAT(outputOf(replay), testing::HasSubstr(R"("tokens": 3, "crossings": 0, "wrong": 0)"));
  EXPECT_THAT(complaintOf(replay + " --ranks 3"), testing::HasSubstr("has 2 ranks, but the job has 3"));
  EXPECT_THAT(complaintOf(replay + " --experts 8"), testing::HasSubstr("from -1 to 7"));
}

}  // namespace
}  // namespace hetccl::test
