#pragma once

#include <optional>
#include <span>

#include "algorithms/algorithm.hpp"
#include "algorithms/tree.hpp"

namespace hetccl {

// Every algorithm. Each has its own file, which describes it.

Algorithm oneShotAllReduce(const Job& job, const Call& call);
/// For allReduce, reduce, broadcast, reduceScatter and allGather.
Algorithm forest(const Job& job, const Call& call, TreeStyle::Aim aim);
Algorithm disseminationBarrier(const Job& job);
/// For gather and scatter.
Algorithm fan(const Job& job, const Call& call);

Algorithm directAlltoAll(const Job& job, const Call& call, AlltoAllSchedule schedule);
/// Nothing if the blocks do not fit the scratch memory.
std::optional<Algorithm> bruckAlltoAll(const Job& job, const Call& call);
/// For the schedules forward and aggregate.
Algorithm relayedAlltoAll(const Job& job, const Call& call, AlltoAllSchedule schedule);
Algorithm threeStageAlltoAll(const Job& job, const Call& call);

/// Nothing unless the job is one cluster, whose library has this call.
std::optional<Algorithm> wholeNative(const Job& job, const Call& call);

/// Makes any algorithm keep the rule of plan/greeting.hpp. The others keep it by themselves.
Algorithm withGreetings(const Job& job, const Call& call, Algorithm algorithm);

/// Whether the cluster's library can move the call's data, and reduce it if need be. It gets an average as a sum.
bool nativeHandles(const Job& job, int cluster, const Call& call);
/// Whether the job is one cluster, whose library sends and receives.
bool nativeExchanges(const Job& job);

/// Adds rounds after which each of `ranks` has heard, at some remove, from all of them, with the same signature.
void disseminate(PlanBuilder& plan, std::span<const Rank> ranks, size_t self);

}  // namespace hetccl
