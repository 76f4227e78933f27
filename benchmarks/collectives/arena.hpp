#pragma once

#include <cstdlib>
#include <optional>

#include "ceiling.hpp"
#include "check/pattern.hpp"

namespace hetccl::contest {

/// What one rank keeps from cell to cell.
class Arena {
public:
  /// `devices` has one for each rank, with commas between; a shorter list repeats.
  Arena(const std::string& devices, const std::string& transports);

  /// The cell lives until the next one. Only a call with one share can be in place.
  const Cell& prepare(const std::string& collective, const std::string& type, size_t bytes, bool inPlace);

  /// Checks the contenders and times them beside the ceiling. Rank 0 prints all batches' times as a line of JSON.
  /// The first contender is checked again afterwards.
  void compare(std::vector<Contender> contenders, Schedule schedule);

private:
  /// Plain memory, as any program has it.
  using Pages = std::unique_ptr<std::byte, decltype(&std::free)>;
  static Pages allocate(size_t bytes);

  struct Memory {
    Memory(const Communicator& comm, size_t bytes, bool onDevice);

    size_t bytes;  ///< Of each buffer.
    Pages hostInput, hostOutput;
    Buffer<std::byte> deviceInput, deviceOutput;
  };

  void verify(const Contender& contender, const checking::Pattern& pattern) const;

  Communicator referee_;  ///< On the host, over shared memory.
  Communicator comm_;
  std::optional<Stream> stream_;
  Ceiling ceiling_;
  std::optional<Memory> memory_;
  std::optional<Cell> cell_;
  uint64_t seed_ = 0;
};

}  // namespace hetccl::contest
