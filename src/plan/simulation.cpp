#include "plan/simulation.hpp"

#include <algorithm>
#include <utility>

namespace hetccl {
namespace {

size_t bytesOf(const Symbols& symbols) {
  size_t bytes = 0;
  for (const Run& run : symbols) bytes += run.bytes;
  return bytes;
}

}  // namespace

Simulation::Simulation(const Job& job, std::span<const Call> calls, std::span<const Plan> plans, bool inPlace)
    : job_(job), calls_(calls), ranks_(job.size()), present_(job.nativeCommunicators().size()) {
  constexpr size_t apart = size_t{1} << 60;
  for (Rank rank = 0; rank < job.size(); ++rank) {
    State& state = ranks_[rank];
    const Buffers buffers = buffersOf(callOf(rank), rank, job.size());
    state.cursor = Cursor(plans[rank].loops);
    state.base = {apart, inPlace ? apart + buffers.inPlaceShift : 2 * apart, 3 * apart};
    state.limit = {buffers.inputBytes, buffers.outputBytes, plans[rank].scratchBytes};
    state.memory.write(apart, {Run::ofInput(rank, 0, buffers.inputBytes)});
    wake(rank);
  }
}

void Simulation::wake(Rank rank) {
  if (!std::exchange(ranks_[rank].queued, true)) runnable_.push_back(rank);
}

void Simulation::run() {
  for (; !runnable_.empty(); runnable_.pop_front()) {
    const Rank rank = runnable_.front();
    State& state = ranks_[rank];
    try {
      while (!state.cursor.done() && step(rank)) state.cursor.next();
    } catch (const Error& fault) {
      throw Error(fault.code(), "the plan of rank {} is wrong: {}", rank, fault.what());
    }
    state.queued = false;
  }
  const auto stuck = std::ranges::find_if(ranks_, [](const State& state) { return !state.cursor.done(); });
  if (stuck != ranks_.end())
    throw Error(hetcclInternalError, "the plans deadlock: rank {} never finishes", stuck - ranks_.begin());
  if (!channels_.empty() || !nativeChannels_.empty()) throw Error(hetcclInternalError, "a message is never received");
}

bool Simulation::step(Rank rank) {
  const Step& step = ranks_[rank].cursor.step();
  const size_t bytes = ranks_[rank].cursor.bytes();
  if (step.native) return nativeStep(rank);
  const auto absent = [&](const Operand& from) {
    return !from.local() && !channels_.contains(pairKey(from.peer, rank));
  };
  if (std::ranges::any_of(step.inputs, absent) || !hasRoom(rank, step, bytes)) return false;

  const size_t count = step.signedCount.value_or(callOf(rank).signature.count());
  std::vector<Symbols> operands;
  for (const Operand& from : step.inputs) {
    if (from.local()) {
      operands.push_back(read(rank, from, bytes));
      continue;
    }
    Message message = receive(rank, from, bytes);
    if (message.count != count) throw Error(hetcclInternalError, "rank {} signs another count", from.peer);
    operands.push_back(std::move(message.symbols));
  }

  Symbols result;
  if (bytes > 0 && operands.size() == 1 && !step.finishes) {
    result = std::move(operands[0]);
  } else if (bytes > 0) {
    result = {reduceRuns(operands, job_.uniformArithmetic() ? 0 : rank)};
    result[0].finished = step.finishes;
  }
  for (const Operand& to : step.outputs) {
    to.local() ? write(rank, to, result) : send(rank, to, {freed_.size(), result, count}, bytes);
  }
  return true;
}

bool Simulation::hasRoom(Rank rank, const Step& step, size_t bytes) {
  size_t networkBytes = 0;
  for (const Operand& to : step.outputs) {
    if (to.local()) continue;
    const bool ring = job_.sharesMemory(rank, to.peer);
    const size_t slot = roundUp(bytes, cacheLine);
    const size_t wanted = ring ? slot : networkBytes += slot;
    const size_t capacity = ring ? job_.staging().ring : job_.staging().pool;
    const auto found = rooms_.find(roomKey(rank, to.peer));
    if (found == rooms_.end()) {
      if (wanted + slot > capacity) return false;
      continue;
    }
    const Room& room = found->second;
    if (room.bytes + wanted + std::max(room.largest, slot) > capacity) return false;
    if (ring && room.held.size() == Staging::ringMessages) return false;
  }
  return true;
}

void Simulation::send(Rank rank, const Operand& to, Message message, size_t bytes) {
  const size_t slot = roundUp(bytes, cacheLine);
  Room& room = rooms_[roomKey(rank, to.peer)];
  room.held.push({message.number, slot});
  room.bytes += slot;
  room.largest = std::max(room.largest, slot);
  freed_.push_back(false);
  channels_[pairKey(rank, to.peer)].push(std::move(message));
  wake(to.peer);
}

Simulation::Message Simulation::receive(Rank rank, const Operand& from, size_t bytes) {
  const auto channel = channels_.find(pairKey(from.peer, rank));
  Message message = channel->second.pop();
  if (channel->second.empty()) channels_.erase(channel);
  if (bytesOf(message.symbols) != bytes) {
    throw Error(hetcclInternalError, "it expects {} bytes where rank {} sends {}", bytes, from.peer,
                bytesOf(message.symbols));
  }
  free(from.peer, rank, message.number);
  return message;
}

void Simulation::free(Rank from, Rank to, size_t message) {
  freed_[message] = true;
  const auto found = rooms_.find(roomKey(from, to));
  Room& room = found->second;
  while (!room.held.empty() && freed_[room.held.front().message]) room.bytes -= room.held.pop().bytes;
  if (room.held.empty()) rooms_.erase(found);
  wake(from);
}

bool Simulation::nativeStep(Rank rank) {
  State& state = ranks_[rank];
  const Step& step = state.cursor.step();
  const std::vector<Rank>& members = job_.nativeCommunicators().at(step.native->communicator);
  if (step.native->kind == hetcclNativeSend) {
    const Rank to = members.at(step.native->peer);
    nativeChannels_[pairKey(rank, to)].push(read(rank, step.inputs.at(0), step.bytes));
    wake(to);
    return true;
  }
  if (step.native->kind == hetcclNativeRecv) {
    const auto channel = nativeChannels_.find(pairKey(members.at(step.native->peer), rank));
    if (channel == nativeChannels_.end()) return false;
    write(rank, step.outputs.at(0), channel->second.pop());
    if (channel->second.empty()) nativeChannels_.erase(channel);
    return true;
  }

  size_t& present = present_[step.native->communicator];
  if (std::exchange(state.meeting, true) || ++present < members.size()) return false;
  present = 0;
  meet(members);
  for (const Rank member : members) {
    ranks_[member].meeting = false;
    if (member != rank) ranks_[member].cursor.next();
    wake(member);
  }
  return true;
}

void Simulation::meet(const std::vector<Rank>& members) {
  const auto stepOf = [&](Rank member) -> const Step& { return ranks_[member].cursor.step(); };
  const NativeCall call = *stepOf(members[0]).native;
  const size_t bytes = ranks_[members[0]].cursor.bytes();
  for (const Rank member : members) {
    const NativeCall& theirs = *stepOf(member).native;
    if (theirs.kind != call.kind || theirs.peer != call.peer || ranks_[member].cursor.bytes() != bytes) {
      throw Error(hetcclInternalError, "ranks {} and {} call their library differently", member, members[0]);
    }
  }
  const auto given = [&](Rank member, size_t skip = 0) {
    return read(member, stepOf(member).inputs.at(0), bytes, skip);
  };
  const auto sum = [&](size_t skip) {
    std::vector<Symbols> operands;
    operands.reserve(members.size());
    for (const Rank member : members) operands.push_back(given(member, skip));
    return reduceRuns(operands, maxRanks);
  };
  // What the library reduces straight into an output is final.
  const auto deliver = [&](Rank member, Run run) {
    const Operand& to = stepOf(member).outputs.at(0);
    run.finished = to.place == Place::output;
    write(member, to, {run});
  };

  if (call.kind == hetcclNativeReduce) return deliver(members.at(call.peer), sum(0));
  std::vector<Run> sums;
  std::vector<Symbols> copies;
  for (size_t i = 0; i < members.size(); ++i) {
    if (call.kind == hetcclNativeAllReduce) sums.push_back(i == 0 ? sum(0) : sums[0]);
    if (call.kind == hetcclNativeReduceScatter) sums.push_back(sum(i * bytes));
    if (call.kind == hetcclNativeAllGather) copies.push_back(given(members[i]));
  }
  if (call.kind == hetcclNativeBroadcast) copies.push_back(given(members.at(call.peer)));
  for (size_t i = 0; i < members.size(); ++i) {
    if (!sums.empty()) deliver(members[i], sums[i]);
    for (size_t block = 0; block < copies.size() && !stepOf(members[i]).outputs.empty(); ++block) {
      write(members[i], stepOf(members[i]).outputs[0], copies[block], block * bytes);
    }
  }
}

size_t Simulation::address(Rank rank, const Operand& operand, size_t skip, size_t bytes) const {
  const State& state = ranks_[rank];
  const auto place = static_cast<size_t>(operand.place);
  const size_t offset = state.cursor.offset(operand) + skip;
  if (bytes > 0 && offset + bytes > state.limit[place]) throw Error(hetcclInternalError, "it overruns a buffer");
  return state.base[place] + offset;
}

Symbols Simulation::read(Rank rank, const Operand& operand, size_t bytes, size_t skip) const {
  return ranks_[rank].memory.read(address(rank, operand, skip, bytes), bytes);
}

void Simulation::write(Rank rank, const Operand& operand, const Symbols& symbols, size_t skip) {
  ranks_[rank].memory.write(address(rank, operand, skip, bytesOf(symbols)), symbols);
  if (operand.place == Place::output) ranks_[rank].written += bytesOf(symbols);
}

Symbols Simulation::output(Rank rank, Extent part) const {
  return ranks_[rank].memory.read(ranks_[rank].base[static_cast<size_t>(Place::output)] + part.offset, part.bytes);
}

}  // namespace hetccl
