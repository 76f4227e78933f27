// Against the real NCCL, whose empty groups need no card.
#include "gpu/group_probe.hpp"

#include <future>

#include "gpu/card.hpp"

namespace hetccl::test {
namespace {

class GroupProbes : public testing::Test {
protected:
  void SetUp() override {
    if (!nccl.library) GTEST_SKIP() << "no NCCL: " << dlerror();
  }

  const ApplicationsNccl nccl{};
};

TEST_F(GroupProbes, SeeTheGroupsOfTheirOwnThreadOnly) {
  nccl.groupStart();
  const gpu::GroupProbe probe(nccl.library, nccl.groupStart, nccl.groupEnd);
  EXPECT_TRUE(probe.mayBeOpen());
  EXPECT_FALSE(std::async(std::launch::async, [&] { return probe.mayBeOpen(); }).get());
  nccl.groupStart();
  nccl.groupEnd();
  EXPECT_TRUE(probe.mayBeOpen());
  nccl.groupEnd();
  EXPECT_FALSE(probe.mayBeOpen());
}

TEST_F(GroupProbes, SuspectAGroupWhereTheyFindNoDepth) {
  const ApplicationsNccl::Call countsElsewhere = [] { return 0; };
  EXPECT_TRUE(gpu::GroupProbe(nccl.library, countsElsewhere, countsElsewhere).mayBeOpen());
}

}  // namespace
}  // namespace hetccl::test
