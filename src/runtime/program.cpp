#include "runtime/program.hpp"

#include <algorithm>

#include "runtime/slot_pool.hpp"

namespace hetccl {
namespace {

/// A vendor's library divides a group as a whole, so all ranks must form the same ones: a batch of one iteration.
bool inOneGroup(const Cursor& earlier, const Cursor& later) {
  return earlier.loop() == later.loop() && earlier.iteration() == later.iteration() &&
         earlier.step().native->batch == later.step().native->batch;
}

bool isCollective(const ProgramBuilder::Entry& entry) { return entry.operation->lane->traffic == Traffic::collective; }

uint32_t* nextGate(Operation& operation) { return operation.gates.flag(operation.gateCount++); }

void gate(hetcclCommand& command, Operation& operation) { command.await = command.lower = nextGate(operation); }

}  // namespace

/// Foretells the slots that Exchange will take for one operation.
class ProgramBuilder::Slots {
public:
  Slots(const Entry& entry, std::vector<SlotCursor>& rings)
      : channels_(*entry.channels),
        binding_(entry.operation->binding),
        lane_(*entry.operation->lane),
        rings_(rings),
        sendSlots_(lane_.pools.send),
        receiveSlots_(lane_.pools.receive) {
    const Staging& staging = channels_.job.staging();
    rings_.assign(channels_.shm.ringCount(),
                  SlotCursor(lane_.traffic == Traffic::collective ? staging.ring : staging.pairRing));
  }

  std::byte* incoming(const Cursor& cursor, const Operand& operand) {
    if (const ShmChannel* shm = channels_.shm.channel(operand.peer, lane_.traffic)) {
      return shm->in().slots + rings_[channels_.shm.indexOf(*shm) * 2].take(cursor.bytes()).offset;
    }
    const Link& link = channels_.network->link(operand.peer, lane_.traffic);
    return receiveSlots_.receive(channels_, cursor, binding_, link).data;
  }

  std::byte* outgoing(const Cursor& cursor, const Operand& operand) {
    if (const ShmChannel* shm = channels_.shm.channel(operand.peer, lane_.traffic)) {
      return shm->out().slots + rings_[channels_.shm.indexOf(*shm) * 2 + 1].take(cursor.bytes()).offset;
    }
    const Link& link = channels_.network->link(operand.peer, lane_.traffic);
    const SlotPool::Placed placed = sendSlots_.send(channels_, cursor, binding_, link);
    return placed.direct ? nullptr : placed.data;
  }

private:
  Channels& channels_;
  const Binding& binding_;
  const Lane& lane_;
  std::vector<SlotCursor>& rings_;
  SlotPool sendSlots_;
  SlotPool receiveSlots_;
};

/// A copy with pageable memory holds up the thread that enqueues it, and so every later lane. Therefore the transfers'
/// copies into and out of their bounce buffers are programs of their own, before and after the lanes.
std::span<hetcclProgram> ProgramBuilder::build(std::span<const Entry> entries) {
  commands_.clear();
  addresses_.clear();
  lanes_.clear();
  programs_.clear();
  transfers_.clear();
  laneStart_ = programStart_ = 0;
  for (const Entry& entry : entries) {
    if (!isCollective(entry) && !entry.operation->plan->usesNative) transfers_.push_back(&entry);
  }
  std::ranges::sort(transfers_, {}, [](const Entry* entry) { return std::pair(entry->operation->lane, entry); });

  for (const Entry* entry : transfers_) addCopies(entry->before);
  endProgram();
  addCollectiveLane(entries);
  addTransferLanes();
  endProgram();
  for (const Entry* entry : transfers_) {
    if (!entry->after.empty()) addEnding(*entry);
  }
  endProgram();
  link();
  return programs_;
}

/// Collectives keep one order across communicators. The vendor's own transfers join them, and form one group.
void ProgramBuilder::addCollectiveLane(std::span<const Entry> entries) {
  constexpr std::array parts{&ProgramBuilder::addOpening, &ProgramBuilder::addSteps, &ProgramBuilder::addClosing};
  for (const Entry& entry : entries) {
    if (!isCollective(entry)) continue;
    for (const auto part : parts) (this->*part)(entry);
  }
  for (const auto part : parts) {
    for (const Entry& entry : entries) {
      if (!isCollective(entry) && entry.operation->plan->usesNative) (this->*part)(entry);
    }
  }
  endLane();
}

void ProgramBuilder::addTransferLanes() {
  const Lane* lane = nullptr;
  for (const Entry* entry : transfers_) {
    if (std::exchange(lane, entry->operation->lane) != entry->operation->lane) endLane();
    addDoorbell(*entry->operation);
    addSteps(*entry);
    entry->after.empty() ? addClosing(*entry) : addLastWait(*entry->operation);
  }
}

void ProgramBuilder::endLane() {
  if (commands_.size() > laneStart_) lanes_.push_back({nullptr, commands_.size() - laneStart_});
  laneStart_ = commands_.size();
}

void ProgramBuilder::endProgram() {
  endLane();
  if (lanes_.size() > programStart_) programs_.push_back({nullptr, lanes_.size() - programStart_});
  programStart_ = lanes_.size();
}

/// Sets the pointers, now that the vectors lie still.
void ProgramBuilder::link() {
  void** address = addresses_.data();
  for (hetcclCommand& command : commands_) {
    command.work.inputs = address;
    command.work.outputs = address += command.work.inputCount;
    address += command.work.outputCount;
  }
  const hetcclCommand* command = commands_.data();
  for (hetcclLane& lane : lanes_) lane.commands = std::exchange(command, command + lane.commandCount);
  const hetcclLane* lane = lanes_.data();
  for (hetcclProgram& program : programs_) program.lanes = std::exchange(lane, lane + program.laneCount);
}

void ProgramBuilder::addOpening(const Entry& entry) {
  addDoorbell(*entry.operation);
  addCopies(entry.before);
}

void ProgramBuilder::addClosing(const Entry& entry) {
  addLastWait(*entry.operation);
  addEnding(entry);
}

void ProgramBuilder::addDoorbell(Operation& operation) {
  operation.gateCount = 0;
  addCopy({}).lower = operation.gates.doorbell();
}

void ProgramBuilder::addLastWait(Operation& operation) { addCopy({}).await = nextGate(operation); }

void ProgramBuilder::addEnding(const Entry& entry) {
  addCopies(entry.after);
  commands_.back().lower = entry.operation->gates.flag(entry.operation->gateCount - 1);
}

void ProgramBuilder::addCopies(std::span<const Copy> copies) {
  for (const Copy& copy : copies) addCopy(copy);
}

void ProgramBuilder::addSteps(const Entry& entry) {
  Operation& operation = *entry.operation;
  const Binding& binding = operation.binding;
  if (binding.onHost) return;
  Slots slots(entry, rings_);
  Cursor previous;  // At the last native step.
  for (Cursor cursor(operation.plan->loops); !cursor.done(); cursor.next()) {
    const Step& step = cursor.step();
    if (step.native) {
      if (!previous.done() && !inOneGroup(previous, cursor)) addCopy({});  // Ends the library's group.
      previous = cursor;
      addNative(entry, cursor);
      continue;
    }
    task_.resolve(cursor, binding, slots);
    if (reducedByHost(step, binding)) {
      std::byte* chunk = binding.hostChunk + cacheLine;
      const auto own = std::ranges::find_if(step.inputs, &Operand::local);
      const size_t scalarBytes = binding.scalar.onDevice != nullptr ? sizeOf(binding.signature.type()) : 0;
      uint32_t* fetch = nextGate(operation);
      addCopy({binding.hostChunk, binding.scalar.onDevice, scalarBytes}).await = fetch;
      addCopy({chunk, binding.at(cursor, *own), task_.bytes}).lower = fetch;
      gate(addCopy(step.outputs[0].local() ? Copy{task_.outputs[0], chunk, task_.bytes} : Copy{}), operation);
    } else if (binding.pages && hasGate(step)) {
      addPages(entry, cursor);
    } else if (hasGate(step)) {
      gate(addWork(task_), operation);
    }
  }
}

void ProgramBuilder::addNative(const Entry& entry, const Cursor& cursor) {
  const Binding& binding = entry.operation->binding;
  const Step& step = cursor.step();
  const NativeCall& call = *step.native;
  const bool reduces =
      call.kind == hetcclNativeAllReduce || call.kind == hetcclNativeReduce || call.kind == hetcclNativeReduceScatter;
  const hetcclDataType_t type = reduces ? binding.signature.type() : hetcclUint8;
  std::byte* input = step.inputs.empty() ? nullptr : binding.at(cursor, step.inputs[0]);
  std::byte* output = step.outputs.empty() ? nullptr : binding.at(cursor, step.outputs[0]);
  if (call.kind == hetcclNativeBroadcast) {  // A rank that lacks one of the two buffers is in place.
    input = input != nullptr ? input : output;
    output = output != nullptr ? output : input;
  }
  commands_.push_back(
      {.kind = hetcclCommandNative,
       .native = {entry.natives->get(call.communicator), call.kind, input, output, cursor.bytes() / sizeOf(type), type,
                  call.averages ? hetcclAvg : binding.basicOp(), call.peer}});
}

/// All copies between the chunk's slot and its pages are behind one gate.
void ProgramBuilder::addPages(const Entry& entry, const Cursor& cursor) {
  const Pages& pages = *entry.operation->binding.pages;
  const bool sends = cursor.step().sends();
  auto* slot = static_cast<std::byte*>(sends ? task_.outputs[0] : const_cast<void*>(task_.inputs[0]));
  const auto copyOf = [&](std::byte* piece, size_t at, size_t bytes) {
    return sends ? Copy{slot + at, piece, bytes} : Copy{piece, slot + at, bytes};
  };
  const size_t first = commands_.size();
  if (entry.copiesRows) {
    pages.forEachRun(cursor.offset({}), task_.bytes, [&](const Pages::Run& run) {
      addRows(copyOf(run.first, run.at, run.rowBytes),
              {run.rows, sends ? pages.rowStride : run.rowBytes, sends ? run.rowBytes : pages.rowStride}, first);
    });
  } else {
    pages.forEachPiece(cursor.offset({}), task_.bytes,
                       [&](std::byte* piece, size_t at, size_t bytes) { addCopy(copyOf(piece, at, bytes)); });
  }
  commands_[first].await = commands_.back().lower = nextGate(*entry.operation);
}

void ProgramBuilder::addRows(const Copy& copy, const hetcclRows& rows, size_t first) {
  hetcclCommand& last = commands_.back();
  const bool joins = commands_.size() > first && last.work.count == copy.bytes && last.rows.count == rows.count &&
                     last.work.inputCount < HETCCL_MAX_OPERANDS;
  if (!joins) {
    hetcclCommand& command = addCopy(copy);
    command.kind = hetcclCommandRows;
    command.rows = rows;
    return;
  }
  addresses_.insert(addresses_.end() - last.work.outputCount, const_cast<void*>(copy.from));
  addresses_.push_back(copy.to);
  last.work.outputCount = ++last.work.inputCount;
}

hetcclCommand& ProgramBuilder::addWork(const Task& task) {
  if (task.work.outputCount == 0) return addCopy({});
  for (int i = 0; i < task.work.inputCount; ++i) addresses_.push_back(const_cast<void*>(task.inputs[i]));
  for (int i = 0; i < task.work.outputCount; ++i) addresses_.push_back(task.outputs[i]);
  commands_.push_back({.kind = task.computes ? hetcclCommandReduce : hetcclCommandCopy, .work = task.work});
  return commands_.back();
}

hetcclCommand& ProgramBuilder::addCopy(const Copy& copy) {
  hetcclCommand& command = commands_.emplace_back();
  if (copy.bytes == 0) return command;
  command.kind = hetcclCommandCopy;
  command.work = {.inputCount = 1, .outputCount = 1, .count = copy.bytes, .scaledInput = -1};
  addresses_.push_back(const_cast<void*>(copy.from));
  addresses_.push_back(copy.to);
  return command;
}

}  // namespace hetccl
