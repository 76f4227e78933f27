#include <nlohmann/json.hpp>

#include "tools/command.hpp"
#include "tools/scratch_file.hpp"

namespace hetccl::test {
namespace {

using nlohmann::json;
using testing::HasSubstr;

json planOf(const std::string& arguments) { return json::parse(outputOf("plan --json " + arguments)); }

TEST(PlanCommand, PrintsTheAlgorithmTheBordersTheLinksAndTheBound) {
  const std::string text = outputOf("plan cuda:2x8,hip:1x8@4x200G");
  EXPECT_THAT(text, HasSubstr("for 24 ranks on 3 hosts in 2 clusters"));
  EXPECT_THAT(text, HasSubstr("three-stage, verified"));
  EXPECT_THAT(text, HasSubstr("128 MiB; the least possible is 128 MiB"));
  EXPECT_THAT(text, HasSubstr("16-23"));
  EXPECT_THAT(text, testing::ContainsRegex("node2 nic0 and 3 more +200 +16 MiB +16 MiB +671.1 us"));
  EXPECT_THAT(text, HasSubstr("1.007 ms, on node0 nic0"));
}

TEST(PlanCommand, TheBoundIsTheTimeOfTheBusiestNic) {
  const json plan = planOf("host/a:1@100G,host/b:1@2x10G allgather --size 20M");
  EXPECT_EQ(plan["busiest_nic"]["host"], 1);
  EXPECT_NEAR(plan["bound_seconds"].get<double>(), 5 * 1048576 / 1.25e9, 1e-9);
  EXPECT_EQ(plan["hosts"][0]["nics"][0]["sent_bytes"], 10 * 1048576);
  EXPECT_TRUE(planOf("host:4")["bound_seconds"].is_null());
}

TEST(PlanCommand, VerifiesEveryCollectiveWithTheLeastBytesBetweenClusters) {
  for (const std::string collective :
       {"allreduce", "reduce", "reducescatter", "reducescatterv", "broadcast", "allgather", "allgatherv", "gather",
        "scatter", "alltoall", "alltoallv", "barrier"}) {
    const json plan = planOf("cuda:2x3,hip:1x4@2x100G,host:1 " + collective + " -s 11M -d bf16 -o max -r 7");
    EXPECT_EQ(plan["between_clusters_bytes"], plan["least_between_clusters_bytes"]) << collective;
  }
}

TEST(PlanCommand, ProvesTheFanInAndRoundsOfASchedule) {
  const json plan = planOf("--set HETCCL_ALLTOALL=window:4 host:64x1 alltoall");
  EXPECT_EQ(plan["rounds"], 16);
  EXPECT_EQ(plan["fan_in"], 4);
  EXPECT_EQ(planOf("host:4x4 alltoallv --set alltoall=forward")["network_fan_in"], 3);
}

TEST(PlanCommand, StaysShortForALargeTopology) {
  const std::string text = outputOf("plan cuda:16x8,hip:8x8@2x200G,host:13x3@25G -s 8M");
  EXPECT_LT(std::count(text.begin(), text.end(), '\n'), 32) << text;
}

TEST(PlanCommand, NamesWhatItRefuses) {
  EXPECT_THAT(complaintOf("plan cuda:1000x8"), HasSubstr("8000 ranks, and the limit for verifying allreduce is 1024"));
  EXPECT_THAT(complaintOf("plan host:8 -s 15T"), HasSubstr("than the 50000000 that can be verified"));
  EXPECT_THAT(complaintOf("plan host:2 reduce -r 2"), HasSubstr("the last rank is 1"));
  EXPECT_THAT(complaintOf("plan host:2 send"), HasSubstr("send is no collective"));
  EXPECT_THAT(complaintOf("plan host:2 --set pipeline"), HasSubstr("NAME=VALUE"));
  EXPECT_THAT(complaintOf("plan host:2 --set alltoall=ring"), HasSubstr("HETCCL_ALLTOALL: 'ring'"));
  EXPECT_THAT(complaintOf("plan host:2 --html /nowhere/page.html"), HasSubstr("cannot write /nowhere/page.html"));
}

TEST(PlanCommand, ThePageHasEveryPhaseAndKeepsNamesAsText) {
  const std::string name = "</script><img src=x onerror=alert(1)><!--";
  const json topology{{"version", 1},
                      {"hosts", json::array({{{"name", name}}, {{"name", "b"}}})},
                      {"ranks", json::array({{{"host", 0}}, {{"host", 0}}, {{"host", 1}}, {{"host", 1}}})}};
  const ScratchFile file("topology.json", topology.dump());
  const ScratchFile page("plan.html");
  outputOf("plan " + file.path + " alltoall --set alltoall=pairwise --html " + page.path);

  EXPECT_THAT(page.text(), testing::Not(testing::ContainsRegex("<img|https?:|innerHTML")));
  const json plan = json::parse(page.pageData())["plan"];
  EXPECT_EQ(plan["hosts"][0]["name"], name);
  ASSERT_EQ(plan["phases"].size(), 3);
  for (int phase = 0; phase < 3; ++phase) {
    ASSERT_EQ(plan["phases"][phase].size(), 4);
    for (const json& transfer : plan["phases"][phase]) {
      EXPECT_EQ(transfer["to"], (transfer["from"].get<int>() + phase + 1) % 4);
    }
  }
}

}  // namespace
}  // namespace hetccl::test
