#include "runtime/program.hpp"

#include <algorithm>

namespace hetccl {
namespace {

/// A vendor's library divides a group as a whole, so all ranks must form the same ones: a batch of one iteration.
bool inOneGroup(const Cursor& earlier, const Cursor& later) {
  return earlier.loop() == later.loop() && earlier.iteration() == later.iteration() &&
         earlier.step().native->batch == later.step().native->batch;
}

}  // namespace

/// Foretells the slots that Exchange will take for one operation.
class ProgramBuilder::Slots {
public:
  Slots(const Entry& entry, std::vector<SlotCursor>& rings)
      : channels_(*entry.channels),
        binding_(entry.operation->binding),
        lane_(*entry.operation->lane),
        rings_(rings),
        sendSlots_(lane_.pools.send.bytes),
        receiveSlots_(lane_.pools.receive.bytes) {
    const Staging& staging = channels_.job.staging();
    rings_.assign(channels_.shm.ringCount(),
                  SlotCursor(lane_.traffic == Traffic::collective ? staging.ring : staging.pairRing));
  }

  std::byte* incoming(const Cursor& cursor, const Operand& operand) {
    if (const ShmChannel* shm = channels_.shm.channel(operand.peer, lane_.traffic)) {
      return shm->in().slots + rings_[channels_.shm.indexOf(*shm) * 2].take(cursor.bytes()).offset;
    }
    const Link& link = channels_.network->link(operand.peer, lane_.traffic);
    std::byte* slot = channels_.slot(link, lane_.pools.receive.offset + receiveSlots_.take(cursor.bytes()).offset);
    std::byte* target = direct::target(cursor, binding_, link);
    return target != nullptr ? target : slot;
  }

  std::byte* outgoing(const Cursor& cursor, const Operand& operand) {
    if (const ShmChannel* shm = channels_.shm.channel(operand.peer, lane_.traffic)) {
      return shm->out().slots + rings_[channels_.shm.indexOf(*shm) * 2 + 1].take(cursor.bytes()).offset;
    }
    const Link& link = channels_.network->link(operand.peer, lane_.traffic);
    std::byte* slot = channels_.slot(link, lane_.pools.send.offset + sendSlots_.take(cursor.bytes()).offset);
    return direct::source(cursor, binding_, link) != nullptr ? nullptr : slot;
  }

private:
  Channels& channels_;
  const Binding& binding_;
  const Lane& lane_;
  std::vector<SlotCursor>& rings_;
  SlotCursor sendSlots_;
  SlotCursor receiveSlots_;
};

hetcclProgram ProgramBuilder::build(std::span<const Entry> entries) {
  commands_.clear();
  addresses_.clear();
  lanes_.clear();
  transfers_.clear();
  laneStart_ = 0;
  const auto collective = [](const Entry& entry) { return entry.operation->lane->traffic == Traffic::collective; };
  const auto native = [](const Entry& entry) { return entry.operation->plan->usesNative; };

  // Collectives keep one order across communicators. The vendor's own transfers join them, and form one group.
  for (const Entry& entry : entries) {
    if (collective(entry)) add(entry, whole);
  }
  for (const Part part : {opening, body, closing}) {
    for (const Entry& entry : entries) {
      if (!collective(entry) && native(entry)) add(entry, part);
    }
  }
  endLane();

  for (const Entry& entry : entries) {
    if (!collective(entry) && !native(entry)) transfers_.push_back(&entry);
  }
  std::ranges::sort(transfers_, {}, [](const Entry* entry) { return std::pair(entry->operation->lane, entry); });
  for (size_t i = 0; i < transfers_.size(); ++i) {
    if (i > 0 && transfers_[i]->operation->lane != transfers_[i - 1]->operation->lane) endLane();
    add(*transfers_[i], whole);
  }
  endLane();

  // Only now do the vectors lie still.
  void** address = addresses_.data();
  for (hetcclCommand& command : commands_) {
    command.work.inputs = address;
    command.work.outputs = address += command.work.inputCount;
    address += command.work.outputCount;
  }
  const hetcclCommand* first = commands_.data();
  for (hetcclLane& lane : lanes_) lane.commands = std::exchange(first, first + lane.commandCount);
  return {lanes_.data(), lanes_.size()};
}

void ProgramBuilder::endLane() {
  if (commands_.size() > laneStart_) lanes_.push_back({nullptr, commands_.size() - laneStart_});
  laneStart_ = commands_.size();
}

void ProgramBuilder::add(const Entry& entry, int parts) {
  Operation& operation = *entry.operation;
  if ((parts & opening) != 0) {
    operation.gateCount = 0;
    addCopy({}).lower = operation.gates.doorbell();
    for (const Copy& copy : entry.before) addCopy(copy);
  }
  if ((parts & body) != 0 && !operation.binding.onHost) addSteps(entry);
  if ((parts & closing) != 0) {
    uint32_t* last = operation.gates.flag(operation.gateCount++);
    addCopy({}).await = last;
    for (const Copy& copy : entry.after) addCopy(copy);
    commands_.back().lower = last;
  }
}

void ProgramBuilder::addSteps(const Entry& entry) {
  Operation& operation = *entry.operation;
  const Binding& binding = operation.binding;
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
      uint32_t* fetch = operation.gates.flag(operation.gateCount++);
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
  commands_[first].await = commands_.back().lower = entry.operation->gates.flag(entry.operation->gateCount++);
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

void ProgramBuilder::gate(hetcclCommand& command, Operation& operation) {
  command.await = command.lower = operation.gates.flag(operation.gateCount++);
}

}  // namespace hetccl
