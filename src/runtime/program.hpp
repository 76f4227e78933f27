#pragma once

#include <vector>

#include "runtime/natives.hpp"
#include "runtime/operation.hpp"

namespace hetccl {

/// Turns operations into the commands that a plugin enqueues. It keeps its memory from one program to the next.
class ProgramBuilder {
public:
  struct Copy {
    void* to = nullptr;
    const void* from = nullptr;
    size_t bytes = 0;
  };

  struct Entry {
    Operation* operation;
    Channels* channels;
    const Natives* natives;
    std::vector<Copy> before;  ///< Into and out of Operation::bounce.
    std::vector<Copy> after;
    bool copiesRows = false;  ///< As in hetcclDeviceInfo.
  };

  /// One program for all of a group's operations on one stream. It sets their gate counts, and lasts until the next.
  hetcclProgram build(std::span<const Entry> entries);

private:
  class Slots;
  enum Part { opening = 1, body = 2, closing = 4, whole = 7 };

  void add(const Entry& entry, int parts);
  void addSteps(const Entry& entry);
  void addNative(const Entry& entry, const Cursor& cursor);
  void addPages(const Entry& entry, const Cursor& cursor);
  /// Joins the last command if that has rows of the same shape, and is not before the command `first`.
  void addRows(const Copy& copy, const hetcclRows& rows, size_t first);
  hetcclCommand& addWork(const Task& task);
  hetcclCommand& addCopy(const Copy& copy);
  static void gate(hetcclCommand& command, Operation& operation);
  void endLane();

  std::vector<hetcclCommand> commands_;
  std::vector<void*> addresses_;  ///< The inputs, then the outputs, of each command in turn.
  std::vector<hetcclLane> lanes_;
  size_t laneStart_ = 0;
  std::vector<const Entry*> transfers_;
  std::vector<SlotCursor> rings_;
  Task task_;
};

}  // namespace hetccl
