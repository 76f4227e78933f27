#include "plan/verifier.hpp"

#include <gmock/gmock.h>

#include "algorithms/algorithm.hpp"
#include "topology/file.hpp"

namespace hetccl {
namespace {

using testing::HasSubstr;

/// Right plans, for a test to break.
struct Sound {
  Sound(std::string_view layout, Collective collective, size_t count)
      : job(parseShorthand(layout), {.native = false}), call{{collective, count, hetcclFloat32}} {
    const Algorithm algorithm = chooseAlgorithm(job, call);
    for (Rank rank = 0; rank < job.size(); ++rank) plans.push_back(algorithm.planFor(rank));
  }

  std::string fault(bool inPlace = false) const {
    try {
      verify(job, {&call, 1}, plans, inPlace);
      return "";
    } catch (const Error& error) {
      return error.what();
    }
  }

  std::vector<Step>& steps(Rank rank) { return plans[rank].loops[0].steps; }
  Step& finishing(Rank rank) { return *std::ranges::find_if(steps(rank), &Step::finishes); }

  Job job;
  Call call;
  std::vector<Plan> plans;
};

TEST(Verifier, AcceptsWhatTheOtherTestsBreak) {
  EXPECT_EQ(Sound("host:3", Collective::allReduce, 1 << 18).fault(true), "");
  EXPECT_EQ(Sound("host:3", Collective::allReduce, 2).fault(true), "");
  EXPECT_EQ(Sound("host:3x1", Collective::allGather, 1 << 18).fault(), "");
}

TEST(Verifier, RejectsAContributionThatIsLeftOut) {
  Sound sound("host:3x1", Collective::reduceScatter, 1024);
  sound.finishing(0).inputs.pop_back();
  std::erase_if(sound.steps(2), [](const Step& step) { return step.sends() && step.outputs[0].peer == 0; });
  for (const Rank rank : {0, 1, 2}) {  // It has taken a greeting along.
    sound.steps(rank).insert(sound.steps(rank).begin(),
                             {{.outputs = {peer((rank + 1) % 3)}}, {.inputs = {peer((rank + 2) % 3)}}});
  }
  EXPECT_THAT(sound.fault(), HasSubstr("rank 0 lacks contributions"));
}

TEST(Verifier, RejectsAWrongOffset) {
  Sound gather("host:3x1", Collective::allGather, 1024);
  std::swap(gather.steps(1)[1].outputs[0].offset, gather.steps(1)[2].outputs[0].offset);
  EXPECT_THAT(gather.fault(), HasSubstr("rank 1 has the wrong contributions"));

  Sound sum("host:3x1", Collective::reduceScatter, 1024);
  sum.finishing(1).inputs[0].offset += 4;
  EXPECT_THAT(sum.fault(), HasSubstr("reduces different elements"));

  Sound overrun("host:3x1", Collective::reduceScatter, 1024);
  overrun.finishing(1).outputs[0].offset += 4;
  EXPECT_THAT(overrun.fault(), HasSubstr("overruns"));
}

TEST(Verifier, RejectsAnAverageThatWouldNotBeDivided) {
  Sound sound("host:3", Collective::allReduce, 1 << 18);
  sound.finishing(2).finishes = false;
  EXPECT_THAT(sound.fault(), HasSubstr("not marked as final"));
}

TEST(Verifier, RejectsSumsInDifferentOrders) {
  Sound sound("host:3", Collective::allReduce, 2);
  std::swap(sound.finishing(1).inputs[0], sound.finishing(1).inputs[2]);
  EXPECT_THAT(sound.fault(), HasSubstr("different bits"));
}

TEST(Verifier, RejectsASumThatIsRepeatedOnUnlikeDevices) {
  Sound mixed("host:1,cuda:1", Collective::allReduce, 2);
  mixed.plans = Sound("host:2x1", Collective::allReduce, 2).plans;
  EXPECT_THAT(mixed.fault(), HasSubstr("different bits"));
}

TEST(Verifier, RejectsPlansThatNeedMoreSlotsThanThereAre) {
  for (const char* layout : {"host:2", "host:2x1"}) {
    Sound sound(layout, Collective::allGather, 1 << 26);
    for (Plan& plan : sound.plans) {  // Each sends everything before it receives.
      Loop& loop = plan.loops[0];
      loop.steps[1].delay = loop.steps[0].chunks;
      loop.iterations = 2 * loop.steps[0].chunks;
    }
    EXPECT_THAT(sound.fault(), HasSubstr("deadlock")) << layout;
  }
}

TEST(Verifier, RejectsScratchMemoryThatIsReusedEarly) {
  Sound sound("host:1", Collective::allGather, 1024);
  const auto through = [&](size_t depth) {
    PlanBuilder plan(256);
    const Operand ring = plan.scratch(256, depth);
    plan.copy(input(), ring, 4096).add({.inputs = {ring}, .outputs = {output()}, .bytes = 4096, .delay = 2});
    sound.plans = {std::move(plan).build()};
    return sound.fault();
  };
  EXPECT_EQ(through(3), "");
  EXPECT_THAT(through(2), HasSubstr("wrong elements"));
}

TEST(Verifier, RejectsMessagesThatDoNotMatch) {
  Sound shorter("host:2x1", Collective::allGather, 1024);
  shorter.steps(0)[1].bytes -= 4;
  EXPECT_THAT(shorter.fault(), HasSubstr("expects 4092 bytes where rank 1 sends 4096"));

  Sound stray("host:2x1", Collective::allGather, 1024);
  stray.plans[0].loops.push_back({{{.outputs = {peer(1)}}}, 1});
  EXPECT_THAT(stray.fault(), HasSubstr("never received"));
}

TEST(Verifier, RejectsAPlanThatWaitsBeforeItGreets) {
  Sound sound("host:2x1", Collective::allGather, 1024);
  std::swap(sound.steps(0)[0], sound.steps(0)[1]);
  sound.steps(0)[0].delay = 0;
  EXPECT_THAT(sound.fault(), HasSubstr("signature"));
}

TEST(Verifier, RejectsWhatWouldMakeDirectTransfersUnsafe) {
  Sound reread("host:2", Collective::allReduce, 2);
  reread.plans[0].rereadsInput = false;
  EXPECT_THAT(reread.fault(), HasSubstr("reads its input twice"));

  Sound twice("host:1", Collective::allGather, 16);
  twice.steps(0).push_back(twice.steps(0)[0]);
  EXPECT_THAT(twice.fault(), HasSubstr("exactly once"));
}

TEST(Verifier, RejectsALoopThatIsWiderThanItsWindow) {
  Sound sound("host:4x1", Collective::alltoAll, 1 << 16);
  sound.plans[3].concurrency->window = 2;
  EXPECT_THAT(sound.fault(), HasSubstr("wider than its window"));
}

}  // namespace
}  // namespace hetccl
