#include <set>

#include "api/expect.hpp"

namespace hetccl::test {
namespace {

/// Matches the result of this thread's last call, if that was refused in these words.
MATCHER_P2(IsRefused, code, words, "") {
  const std::string message = hetcclGetLastError(nullptr);
  *result_listener << "with the message: " << message;
  return arg == code && message.find(words) != std::string::npos;
}

auto names(const char* argument) { return IsRefused(hetcclInvalidArgument, argument); }

TEST(Arguments, TheVersionAndEveryResultHaveANameOfTheirOwn) {
  int version = 0;
  check(hetcclGetVersion(&version));
  EXPECT_EQ(version, HETCCL_VERSION_CODE);
  std::set<std::string> texts;
  for (int code = 0; code <= hetcclNumResults; ++code) texts.insert(hetcclGetErrorString(hetcclResult_t(code)));
  EXPECT_EQ(texts.size(), hetcclNumResults + 1);
}

TEST(Arguments, CreationNamesTheBadOne) {
  hetcclComm_t comm = nullptr;
  const hetcclUniqueId id = uniqueId();
  EXPECT_THAT(hetcclGetUniqueId(nullptr), names("uniqueId"));
  EXPECT_THAT(hetcclCommInitRank(nullptr, 1, id, 0), names("comm"));
  EXPECT_THAT(hetcclCommInitRank(&comm, 0, id, 0), names("nranks"));
  EXPECT_THAT(hetcclCommInitRank(&comm, 1 << 30, id, 0), names("nranks"));
  EXPECT_THAT(hetcclCommInitRank(&comm, 2, id, 2), names("rank"));
  EXPECT_THAT(hetcclCommInitRank(&comm, 2, id, -1), names("rank"));
  EXPECT_THAT(hetcclCommInitRank(&comm, 2, hetcclUniqueId{}, 0), names("id"));
  const hetcclConfig_t uninitialised{};
  EXPECT_THAT(hetcclCommInitRankConfig(&comm, 1, id, 0, &uninitialised), names("config"));
  EXPECT_EQ(comm, nullptr);
}

TEST(Arguments, ASettingThatCannotBeHonouredIsNamed) {
  const auto refusal = [](const char* name, const char* value) {
    return errorOf([&] { Communicator(uniqueId(), 0, 1, {{name, value}}); });
  };
  EXPECT_THAT(refusal("HETCCL_BUFFER_SIZE", "plenty"), AllOf(HasSubstr("HETCCL_BUFFER_SIZE"), HasSubstr("plenty")));
  EXPECT_THAT(refusal("HETCCL_DEVICE", "abacus"), HasSubstr("abacus"));
  EXPECT_THAT(refusal("HETCCL_DEVICE", "opencl:99"), HasSubstr("99"));
  EXPECT_THAT(refusal("HETCCL_COLOUR", "red"), HasSubstr("HETCCL_COLOUR"));
}

TEST(Arguments, RanksThatCannotWorkTogetherAllLearnWhy) {
  const auto expectAllRefuse = [](const Job& job, const char* cause) {
    const hetcclUniqueId id = uniqueId();
    inParallel(job.size(), [&](Rank rank) { EXPECT_THAT(errorOf([&] { job.join(id, rank); }), HasSubstr(cause)); });
  };
  Job disagreeing(3);
  disagreeing.settingsOf(1)["HETCCL_BUFFER_SIZE"] = "1M";
  expectAllRefuse(disagreeing, "HETCCL_BUFFER_SIZE");
  expectAllRefuse(Job("host@a host@b", {{"HETCCL_TRANSPORT", "shm"}}), "HETCCL_TRANSPORT");
  expectAllRefuse(Job("host abacus"), "abacus");
}

TEST(Arguments, ACallNamesTheBadOneAndLeavesTheCommunicatorUsable) {
  Job(2).onThreads([](Communicator& wrapper) {
    hetcclComm_t comm = wrapper.get();
    std::array<float, 8> buffer{};
    float* in = buffer.data();
    float* out = in + 4;
    constexpr hetcclDataType_t type = hetcclFloat32;
    const std::array<size_t, 2> ones = {1, 1};
    const std::array<size_t, 2> offsets = {0, 1};
    EXPECT_THAT(hetcclAllReduce(in, out, 1, type, hetcclSum, nullptr, nullptr), names("comm"));
    EXPECT_THAT(hetcclAllReduce(nullptr, out, 1, type, hetcclSum, comm, nullptr), names("sendbuff"));
    EXPECT_THAT(hetcclAllReduce(in, nullptr, 1, type, hetcclSum, comm, nullptr), names("recvbuff"));
    EXPECT_THAT(hetcclAllReduce(in, out, SIZE_MAX, type, hetcclSum, comm, nullptr), names("count"));
    EXPECT_THAT(hetcclAllReduce(in, out, 1, hetcclNumTypes, hetcclSum, comm, nullptr), names("type"));
    EXPECT_THAT(hetcclAllReduce(in, out, 1, type, hetcclRedOp_t(1000), comm, nullptr), names("op"));
    EXPECT_THAT(hetcclAllReduce(in, in + 1, 4, type, hetcclSum, comm, nullptr), names("overlap"));
    EXPECT_THAT(hetcclAllGather(in, out, SIZE_MAX / 2 + 1, type, comm, nullptr), names("count"));
    EXPECT_THAT(hetcclBroadcast(in, out, 1, type, 2, comm, nullptr), names("root"));
    EXPECT_THAT(hetcclGather(in, out, 1, type, -1, comm, nullptr), names("root"));
    EXPECT_THAT(hetcclAllGatherv(in, out, nullptr, type, comm, nullptr), names("counts"));
    EXPECT_THAT(hetcclAlltoAll(in, in, 1, type, comm, nullptr), names("overlap"));
    EXPECT_THAT(hetcclAlltoAllv(in, ones.data(), nullptr, out, ones.data(), offsets.data(), type, comm, nullptr),
                names("sendOffsets"));
    EXPECT_THAT(hetcclSend(in, 1, type, 2, comm, nullptr), names("peer"));
    EXPECT_THAT(hetcclRecv(out, 1, type, -1, comm, nullptr), names("peer"));
    const char* json = nullptr;
    EXPECT_THAT(hetcclCommReport(comm, "weather", &json), names("topic"));
    EXPECT_THAT(hetcclMemFree(comm, in), names("ptr"));
    EXPECT_THAT(hetcclCommDeregister(comm, in), names("handle"));
    EXPECT_THAT(hetcclCommCount(comm, nullptr), names("count"));
    EXPECT_THAT(hetcclCommSplit(comm, 0, 0, nullptr, nullptr), names("newcomm"));
    EXPECT_THAT(errorOf([&] { wrapper.shrink({2}); }), HasSubstr("exclude"));
    EXPECT_THAT(errorOf([&] { wrapper.shrink({wrapper.rank()}); }), HasSubstr("exclude"));
    EXPECT_EQ(sumOver(wrapper, 1), 2);
  });
}

TEST(Arguments, AnOperatorServesOnlyItsTypeAndOnlyUntilItIsDestroyed) {
  Job(1).onThreads([](Communicator& comm) {
    float value = 2;
    hetcclRedOp_t op{};
    comm.check(hetcclRedOpCreatePreMulSum(&op, &value, hetcclFloat32, hetcclScalarHostImmediate, comm.get()));
    EXPECT_THAT(hetcclAllReduce(&value, &value, 1, hetcclInt32, op, comm.get(), nullptr), names("type"));
    comm.check(hetcclRedOpDestroy(op, comm.get()));
    EXPECT_THAT(hetcclAllReduce(&value, &value, 1, hetcclFloat32, op, comm.get(), nullptr), names("op"));
    EXPECT_THAT(hetcclRedOpDestroy(op, comm.get()), names("op"));
    EXPECT_THAT(hetcclRedOpDestroy(hetcclSum, comm.get()), names("op"));
  });
}

TEST(Arguments, GroupsMustBeStartedAndWhole) {
  EXPECT_THAT(hetcclGroupEnd(), IsRefused(hetcclInvalidUsage, "hetcclGroupStart"));
  Job(1).onThreads([](Communicator& comm) {
    const int input = 5;
    int output = 0;
    check(hetcclGroupStart());
    comm.allReduce(&input, &output, 1);
    EXPECT_THAT(hetcclSend(&input, 1, hetcclInt32, 9, comm.get(), nullptr), names("peer"));
    EXPECT_THAT(hetcclGroupEnd(), names("peer"));
    EXPECT_EQ(output, 0) << "a group with a bad call must run none of its calls";
    EXPECT_EQ(sumOver(comm, 1), 1);
    EXPECT_THAT(errorOf([&] { comm.send(&input, 1, 0); }), HasSubstr("itself"));
  });
}

}  // namespace
}  // namespace hetccl::test
