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

  /// The programs, to be launched in turn, for all of a group's operations on one stream. It sets their gate counts.
  /// They last until the next call.
  std::span<hetcclProgram> build(std::span<const Entry> entries);

private:
  class Slots;

  void addCollectiveLane(std::span<const Entry> entries);
  void addTransferLanes();
  void addOpening(const Entry& entry);
  void addClosing(const Entry& entry);
  void addCopies(std::span<const Copy> copies);
  /// Adds the copies that follow the last gate, and then lowers it.
  void addEnding(const Entry& entry);
  void addDoorbell(Operation& operation);
  void addLastWait(Operation& operation);
  void addSteps(const Entry& entry);
  void addNative(const Entry& entry, const Cursor& cursor);
  void addPages(const Entry& entry, const Cursor& cursor);
  /// Joins the last command if that has rows of the same shape, and is not before the command `first`.
  void addRows(const Copy& copy, const hetcclRows& rows, size_t first);
  hetcclCommand& addWork(const Task& task);
  hetcclCommand& addCopy(const Copy& copy);
  void endLane();
  void endProgram();
  void link();

  std::vector<hetcclCommand> commands_;
  std::vector<void*> addresses_;  ///< The inputs, then the outputs, of each command in turn.
  std::vector<hetcclLane> lanes_;
  std::vector<hetcclProgram> programs_;
  size_t laneStart_ = 0;
  size_t programStart_ = 0;
  std::vector<const Entry*> transfers_;  ///< Sends and receives that are not the vendor's, by lane.
  std::vector<SlotCursor> rings_;
  Task task_;
};

}  // namespace hetccl
