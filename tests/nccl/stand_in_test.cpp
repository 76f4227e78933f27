// A program written against NVIDIA's header, on host ranks.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <nccl.h>

#include <array>
#include <cstring>
#include <fstream>
#include <functional>
#include <regex>
#include <thread>

namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;

#define EXPECT_OK(call) EXPECT_EQ(call, ncclSuccess) << ncclGetLastError(nullptr)

class NcclStandIn : public testing::Test {
protected:
  void SetUp() override {
    setenv("HETCCL_DEVICE", "host", 1);
    setenv("HETCCL_TIMEOUT", "20", 1);
    EXPECT_OK(ncclGetUniqueId(&id));
  }

  /// Ranks are threads.
  void onRanks(int size, const std::function<void(ncclComm_t, int)>& body) {
    std::vector<std::jthread> threads(size);
    for (int rank = 0; rank < size; ++rank) {
      threads[rank] = std::jthread([&, rank] {
        ncclComm_t comm = nullptr;
        EXPECT_OK(ncclCommInitRank(&comm, size, id, rank));
        body(comm, rank);
        EXPECT_OK(ncclCommFinalize(comm));
        EXPECT_OK(ncclCommDestroy(comm));
      });
    }
  }

  ncclUniqueId id{};
};

ncclResult_t awaitState(ncclComm_t comm) {
  ncclResult_t state = ncclInProgress;
  while (state == ncclInProgress && ncclCommGetAsyncError(comm, &state) == ncclSuccess) std::this_thread::yield();
  return state;
}

int sumOver(ncclComm_t comm, int value) {
  EXPECT_OK(ncclAllReduce(&value, &value, 1, ncclInt, ncclSum, comm, nullptr));
  return value;
}

TEST_F(NcclStandIn, ExportsEveryFunctionOfTheHeader) {
  std::ifstream header(NCCL_HEADER);
  const std::regex declaration(R"(^(?:ncclResult_t|const char\*|void) +(p?nccl\w+)\()");
  void* rccl = dlopen(RCCL_STAND_IN, RTLD_NOW);
  ASSERT_NE(rccl, nullptr) << dlerror();
  std::vector<std::string> names = {"ncclDevCommCreate", "ncclDevCommDestroy", "ncclTeamLsa", "ncclAllToAllv"};
  std::smatch match;
  for (std::string line; std::getline(header, line);) {
    if (std::regex_search(line, match, declaration)) names.push_back(match[1]);
  }
  EXPECT_GT(names.size(), 60);
  for (const std::string& name : names) {
    EXPECT_NE(dlsym(RTLD_DEFAULT, name.c_str()), nullptr) << name;
    EXPECT_NE(dlsym(rccl, name.c_str()), nullptr) << name;
  }
}

TEST_F(NcclStandIn, EveryCollectiveIsRight) {
  onRanks(3, [](ncclComm_t comm, int rank) {
    const std::array<int, 3> in = {rank, 10 + rank, 20 + rank};
    std::array<int, 3> out{};
    EXPECT_OK(ncclAllReduce(in.data(), out.data(), 3, ncclInt, ncclSum, comm, nullptr));
    EXPECT_THAT(out, ElementsAre(3, 33, 63));
    EXPECT_OK(ncclReduceScatter(in.data(), out.data(), 1, ncclInt, ncclAvg, comm, nullptr));
    EXPECT_EQ(out[0], 10 * rank + 1);
    EXPECT_OK(ncclAllGather(in.data(), out.data(), 1, ncclInt, comm, nullptr));
    EXPECT_THAT(out, ElementsAre(0, 1, 2));
    EXPECT_OK(ncclBroadcast(in.data(), out.data(), 3, ncclInt, 1, comm, nullptr));
    EXPECT_THAT(out, ElementsAre(1, 11, 21));
    out = in;
    EXPECT_OK(ncclBcast(out.data(), 3, ncclInt, 2, comm, nullptr));
    EXPECT_THAT(out, ElementsAre(2, 12, 22));
    EXPECT_OK(ncclReduce(in.data(), out.data(), 3, ncclInt, ncclMin, 1, comm, nullptr));
    EXPECT_EQ(out[1], rank == 1 ? 10 : 12);
#if NCCL_VERSION_CODE >= 22800
    EXPECT_OK(ncclAlltoAll(in.data(), out.data(), 1, ncclInt, comm, nullptr));
    EXPECT_THAT(out, ElementsAre(10 * rank, 10 * rank + 1, 10 * rank + 2));
    EXPECT_OK(ncclGather(&in[2], out.data(), 1, ncclInt, 0, comm, nullptr));
    EXPECT_EQ(out[1], rank == 0 ? 21 : 10 * rank + 1);
    EXPECT_OK(ncclScatter(in.data(), out.data(), 1, ncclInt, 2, comm, nullptr));
    EXPECT_EQ(out[0], 10 * rank + 2);
#endif
    EXPECT_OK(ncclGroupStart());
    EXPECT_OK(ncclSend(in.data(), 1, ncclInt, (rank + 1) % 3, comm, nullptr));
    EXPECT_OK(ncclRecv(out.data(), 1, ncclInt, (rank + 2) % 3, comm, nullptr));
    EXPECT_OK(ncclGroupEnd());
    EXPECT_EQ(out[0], (rank + 2) % 3);
  });
}

TEST_F(NcclStandIn, AnOperatorMayBeDestroyedBeforeItsGroupEnds) {
  onRanks(2, [](ncclComm_t comm, int rank) {
    float* value = nullptr;
    void* handle = nullptr;
    EXPECT_OK(ncclMemAlloc(reinterpret_cast<void**>(&value), 4096));
    EXPECT_OK(ncclCommRegister(comm, value, 4096, &handle));
    *value = 3;
    float scalar = rank == 0 ? 2 : 0.5;
    ncclRedOp_t op{};
    EXPECT_OK(ncclGroupStart());
    EXPECT_OK(ncclRedOpCreatePreMulSum(&op, &scalar, ncclFloat, ncclScalarHostImmediate, comm));
    EXPECT_OK(ncclAllReduce(value, value, 1, ncclFloat, op, comm, nullptr));
    EXPECT_OK(ncclRedOpDestroy(op, comm));
    EXPECT_OK(ncclGroupEnd());
    EXPECT_EQ(*value, 7.5);
    EXPECT_OK(ncclCommDeregister(comm, handle));
    EXPECT_OK(ncclMemFree(value));
  });
}

TEST_F(NcclStandIn, OneThreadMakesAndDrivesSeveralRanks) {
  std::array<ncclComm_t, 3> comms{};
  EXPECT_OK(ncclCommInitAll(comms.data(), 3, nullptr));
  std::array<ncclComm_t, 3> halves{};
  EXPECT_OK(ncclGroupStart());
  for (int rank = 0; rank < 3; ++rank) {
    EXPECT_OK(ncclCommSplit(comms[rank], rank == 1 ? NCCL_SPLIT_NOCOLOR : 7, -rank, &halves[rank], nullptr));
  }
  EXPECT_OK(ncclGroupEnd());
  EXPECT_EQ(halves[1], nullptr);
  int place = -1;
  EXPECT_OK(ncclCommUserRank(halves[0], &place));
  EXPECT_EQ(place, 1);

  std::array<int, 3> values = {1, 2, 4};
  EXPECT_OK(ncclGroupStart());
  for (int rank = 0; rank < 3; ++rank) {
    EXPECT_OK(ncclAllReduce(&values[rank], &values[rank], 1, ncclInt, ncclSum, comms[rank], nullptr));
  }
  EXPECT_OK(ncclGroupEnd());
  EXPECT_THAT(values, Each(7));
  for (ncclComm_t comm : halves) EXPECT_OK(ncclCommDestroy(comm));
  for (ncclComm_t comm : comms) EXPECT_OK(ncclCommDestroy(comm));
}

TEST_F(NcclStandIn, NonBlockingCreationReturnsBeforeThePeerComes) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  std::array<ncclComm_t, 2> comms{};
  EXPECT_EQ(ncclCommInitRankConfig(&comms[0], 2, id, 0, &config), ncclInProgress);
  ncclResult_t state = ncclSuccess;
  EXPECT_OK(ncclCommGetAsyncError(comms[0], &state));
  EXPECT_EQ(state, ncclInProgress);
  EXPECT_EQ(ncclCommInitRankConfig(&comms[1], 2, id, 1, &config), ncclInProgress);
  for (ncclComm_t comm : comms) EXPECT_OK(awaitState(comm));

  std::array<ncclComm_t, 2> children{};
  for (int rank = 0; rank < 2; ++rank)
    EXPECT_EQ(ncclCommSplit(comms[rank], 0, 0, &children[rank], nullptr), ncclInProgress);
  for (ncclComm_t child : children) EXPECT_OK(awaitState(child));
  for (ncclComm_t child : children) EXPECT_OK(ncclCommDestroy(child));
  for (ncclComm_t comm : comms) EXPECT_OK(ncclCommDestroy(comm));
}

TEST_F(NcclStandIn, ACreationUnderWayCanBeAborted) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = 0;
  ncclComm_t comm = nullptr;
  EXPECT_EQ(ncclCommInitRankConfig(&comm, 2, id, 0, &config), ncclInProgress);
  EXPECT_OK(ncclCommAbort(comm));
  // A peer that comes later fails at its creation or its first call, instead of waiting.
  int value = 0;
  if (ncclCommInitRank(&comm, 2, id, 1) != ncclSuccess) return;
  EXPECT_NE(ncclAllReduce(&value, &value, 1, ncclInt, ncclSum, comm, nullptr), ncclSuccess);
  EXPECT_OK(ncclCommAbort(comm));
}

TEST_F(NcclStandIn, AFailedCreationGivesItsCause) {
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  ncclComm_t comm = nullptr;
  EXPECT_EQ(ncclCommInitRankConfig(&comm, 2, id, 5, &config), ncclInvalidArgument);
  EXPECT_EQ(comm, nullptr);
  config.blocking = 0;
  EXPECT_EQ(ncclCommInitRankConfig(&comm, 2, id, 7, &config), ncclInProgress);
  EXPECT_EQ(awaitState(comm), ncclInvalidArgument);
  EXPECT_THAT(ncclGetLastError(comm), HasSubstr("7"));
  EXPECT_OK(ncclCommAbort(comm));
}

TEST_F(NcclStandIn, AConfigMayBeOlderOrNewerButNotUninitialised) {
  const ncclConfig_t current = NCCL_CONFIG_INITIALIZER;
  ncclComm_t comm = nullptr;
  for (const size_t size : {size_t{24}, sizeof current + 64}) {
    std::vector<size_t> storage(size / sizeof(size_t));
    std::memcpy(storage.data(), &current, std::min(size, sizeof current));
    storage[0] = size;
    EXPECT_OK(ncclGetUniqueId(&id));
    EXPECT_OK(ncclCommInitRankConfig(&comm, 1, id, 0, reinterpret_cast<ncclConfig_t*>(storage.data())));
    EXPECT_OK(ncclCommDestroy(comm));
  }
  ncclConfig_t blank{};
  EXPECT_EQ(ncclCommInitRankConfig(&comm, 1, id, 0, &blank), ncclInvalidArgument);
  EXPECT_THAT(ncclGetLastError(nullptr), HasSubstr("NCCL_CONFIG_INITIALIZER"));
}

#if NCCL_VERSION_CODE >= 22700
TEST_F(NcclStandIn, ShrinkLeavesARankOut) {
  onRanks(3, [](ncclComm_t comm, int rank) {
    int excluded = 1;
    if (rank != excluded) {
      ncclComm_t rest = nullptr;
      EXPECT_OK(ncclCommShrink(comm, &excluded, 1, &rest, nullptr, NCCL_SHRINK_DEFAULT));
      EXPECT_EQ(sumOver(rest, rank + 1), 4);
      EXPECT_OK(ncclCommDestroy(rest));
    }
    EXPECT_EQ(sumOver(comm, 1), 3);
  });
}

TEST_F(NcclStandIn, WhatItCannotDoIsAnErrorThatSaysSo) {
  onRanks(1, [](ncclComm_t comm, int) {
    int in = 5;
    int out = 0;
    ncclSimInfo_t info = NCCL_SIM_INFO_INITIALIZER;
    EXPECT_OK(ncclGroupStart());
    EXPECT_OK(ncclAllReduce(&in, &out, 1, ncclInt, ncclSum, comm, nullptr));
    EXPECT_EQ(ncclGroupSimulateEnd(&info), ncclInvalidUsage);
    EXPECT_THAT(ncclGetLastError(comm), HasSubstr("ncclGroupSimulateEnd is not supported"));
    EXPECT_EQ(out, 0);
    EXPECT_EQ(sumOver(comm, 5), 5);
    EXPECT_EQ(ncclAllReduce(&in, &out, 1, ncclNumTypes, ncclSum, comm, nullptr), ncclInvalidArgument);
    EXPECT_EQ(ncclGroupEnd(), ncclInvalidUsage);
  });
}
#endif

#if NCCL_VERSION_CODE >= 22400
TEST_F(NcclStandIn, Fp8OfDifferentEncodingsIsMovedButNotReduced) {
  ASSERT_NE(dlopen(GFX942, RTLD_NOW), nullptr) << dlerror();
  void* rccl = dlopen(RCCL_STAND_IN, RTLD_NOW);
  const auto rank = [&](void* library, int number) {
#define FROM_LIBRARY(name) reinterpret_cast<decltype(&(name))>(dlsym(library, #name))
    ncclComm_t comm = nullptr;
    EXPECT_OK(FROM_LIBRARY(ncclCommInitRank)(&comm, 2, id, number));
    uint8_t byte = number == 0 ? 0x38 : 0;
    EXPECT_OK(FROM_LIBRARY(ncclBcast)(&byte, 1, ncclFloat8e4m3, 0, comm, nullptr));
    EXPECT_EQ(byte, 0x38);
    EXPECT_NE(FROM_LIBRARY(ncclAllReduce)(&byte, &byte, 1, ncclFloat8e4m3, ncclSum, comm, nullptr), ncclSuccess);
    EXPECT_THAT(FROM_LIBRARY(ncclGetLastError)(comm), HasSubstr("float8e4m3fnuz"));
    EXPECT_OK(FROM_LIBRARY(ncclCommAbort)(comm));
  };
  const std::jthread amd(rank, rccl, 1);
  rank(RTLD_DEFAULT, 0);
}
#endif

}  // namespace
