// What programs import but hetccl cannot do, above all NCCL's device API, whose kernels reach into peers' memory.
#include "comm.hpp"

using namespace hetccl::nccl;

/// The caller's arguments are never looked at.
#define REFUSED(name)                                                                           \
  NCCL_API(hetcclResult_t, name, void) {                                                        \
    return refuse(hetcclInvalidUsage, #name " is not supported by hetccl's stand-in for NCCL"); \
  }

REFUSED(ncclDevCommCreate)
REFUSED(ncclDevCommDestroy)
REFUSED(ncclGinBarrierCreateRequirement)
REFUSED(ncclLLA2ACreateRequirement)
REFUSED(ncclLsaBarrierCreateRequirement)

// Newer than the version that we report. They are here so that programs built against it still load.
REFUSED(ncclCommGetUniqueId)
REFUSED(ncclCommGrow)
REFUSED(ncclCommMemStats)
REFUSED(ncclCommQueryProperties)
REFUSED(ncclCommResume)
REFUSED(ncclCommSuspend)
REFUSED(ncclGetLsaDevicePointer)
REFUSED(ncclGetLsaMultimemDevicePointer)
REFUSED(ncclGetMultimemDevicePointer)
REFUSED(ncclGetPeerDevicePointer)
REFUSED(ncclPutSignal)
REFUSED(ncclSignal)
REFUSED(ncclWaitSignal)
REFUSED(ncclWinGetUserPtr)

// RCCL's.
REFUSED(ncclAllReduceWithBias)

/// It still ends the group without running its calls, which an invalid call among them brings about.
NCCL_API(hetcclResult_t, ncclGroupSimulateEnd, void*) {
  hetcclBarrier(nullptr, nullptr);
  endGroup();
  return refuse(hetcclInvalidUsage, "ncclGroupSimulateEnd is not supported by hetccl's stand-in for NCCL");
}

// These have no result code. They describe a job in which no rank can load or store a peer's memory.
struct ncclTeam {
  int size;
  int rank;
  int stride;
};

namespace {

ncclTeam worldOf(const ncclComm* comm) {
  ncclTeam team{0, 0, 1};
  with(comm, [&](hetcclComm_t inner) {
    hetcclCommCount(inner, &team.size);
    return hetcclCommUserRank(inner, &team.rank);
  });
  return team;
}

}  // namespace

NCCL_API(ncclTeam, ncclTeamWorld, const ncclComm* comm) { return worldOf(comm); }
NCCL_API(ncclTeam, ncclTeamRail, const ncclComm* comm) { return worldOf(comm); }
NCCL_API(ncclTeam, ncclTeamLsa, const ncclComm*) { return {1, 0, 1}; }

NCCL_API(int, ncclTeamRankToWorld, const ncclComm* comm, ncclTeam team, int rank) {
  return worldOf(comm).rank + (rank - team.rank) * team.stride;
}

NCCL_API(int, ncclTeamRankToLsa, const ncclComm*, ncclTeam team, int rank) { return (rank - team.rank) * team.stride; }

// One slot holds eight bytes.
NCCL_API(int, ncclLLA2ACalcSlots, int elements, int elementBytes) { return elements * ((elementBytes + 7) / 8); }
