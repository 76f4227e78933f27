// The two kernels and their arguments. Their bodies are written against a `Block`, which has
//   index(), count(), thread(), threads()   where a thread is
//   sync(), fence()                         the block's barrier, and a fence that includes the host and peers
//   read(word), write(word, v), add(word)   uncached accesses, and an atomic increment that returns the old value
#pragma once

#include "work.hpp"

namespace hetccl::gpu {

inline constexpr unsigned blockThreads = 512;
inline constexpr unsigned maxPollingBlocks = 32;
inline constexpr unsigned maxLanesPerBlock = 1024;

/// A command as the device sees it. A list stores it without the operands that it does not use.
struct Step {
  uint32_t* await;
  uint32_t* lower;
  uint32_t ordinal;  ///< In its lane.
  uint32_t next;     ///< The word of the list at which the lane's next step lies, or 0.
  Work work;
};

struct StepWords {
  static constexpr unsigned count = sizeof(Step) / sizeof(uint64_t);
  uint64_t words[count];
};

/// The argument of the polling kernel. Each lane has a team of blocks; with too few blocks, teams of one serve
/// several lanes in turn. Only the blocks of a team wait for each other.
struct Polling {
  /// In pinned memory: the word at which each lane starts, then the steps, then room to read a whole Step.
  const uint64_t* list;
  uint32_t* counters;  ///< In device memory, one for each lane, zero at the start. Teams of one need none.
  uint32_t* finished;  ///< In pinned memory, one for each block, set when it needs `list` and `counters` no more.
  uint32_t laneCount;
  uint32_t teamSize;
};

/// The host-side addresses of `void(StepWords)`, which performs the step's work, and of `void(Polling)`.
const void* workKernel();
const void* pollingKernel();

/// In a block's shared memory, where threads can index the operands without each making a copy.
union SharedStep {
  Step step;
  uint64_t words[StepWords::count];
};

struct PollingState {
  SharedStep current;
  uint32_t cursors[maxLanesPerBlock];  ///< The next step of each of the block's lanes, or 0.
  bool ready;
};

template <class Block>
HETCCL_DEVICE_CODE void runWork(Block block, const StepWords& argument, SharedStep& shared) {
  for (unsigned i = block.thread(); i < StepWords::count; i += block.threads()) shared.words[i] = argument.words[i];
  block.sync();
  perform(shared.step.work, block.index() * block.threads() + block.thread(), block.count() * block.threads());
}

/// A lane's counter goes up once as each block finishes a step, and once more when the step's flag has been lowered.
/// So no block can take the flag of an earlier step, still raised, for that of a later one.
template <class Block>
HETCCL_DEVICE_CODE bool mayStart(Block block, const Step& step, const uint32_t* counter, unsigned teamSize) {
  if (teamSize > 1) {
    if (block.read(counter) < step.ordinal * (teamSize + 1)) return false;
    block.fence();  // The team's earlier work and lowering come before what this block reads next.
  }
  if (step.await) {
    if (block.read(step.await) != 1) return false;
    block.fence();  // What the flag announces comes before this step's loads.
  }
  return true;
}

template <class Block>
HETCCL_DEVICE_CODE void finish(Block block, const Step& step, uint32_t* counter, unsigned teamSize) {
  if (teamSize > 1) {
    block.fence();  // This block's work comes before its count.
    if (block.add(counter) + 2 != (step.ordinal + 1) * (teamSize + 1)) return;
  }
  if (step.lower) {
    block.fence();  // The whole team's work comes before the flag.
    block.write(step.lower, 0);
  }
  if (teamSize > 1) {
    block.fence();  // The flag comes before the team's next step.
    block.add(counter);
  }
}

template <class Block>
HETCCL_DEVICE_CODE void runPolling(Block block, const Polling& polling, PollingState& shared) {
  const unsigned teamSize = polling.teamSize;
  const unsigned teams = block.count() / teamSize;
  const unsigned team = block.index() / teamSize;
  const unsigned lanes = (polling.laneCount - team + teams - 1) / teams;
  const bool leader = block.thread() == 0;
  uint32_t* counter = polling.counters + team;
  const Step& step = shared.current.step;

  for (unsigned i = block.thread(); i < lanes; i += block.threads()) shared.cursors[i] = polling.list[team + i * teams];
  block.sync();

  for (unsigned turn = 0, open = lanes; open > 0; turn = (turn + 1) % lanes) {
    const uint32_t cursor = shared.cursors[turn];
    if (cursor == 0) continue;
    for (unsigned i = block.thread(); i < StepWords::count; i += block.threads()) {
      shared.current.words[i] = polling.list[cursor + i];
    }
    block.sync();
    if (leader) {
      do {
        shared.ready = mayStart(block, step, counter, teamSize);
      } while (!shared.ready && open == 1);
    }
    block.sync();
    if (!shared.ready) continue;

    perform(step.work, block.index() % teamSize * block.threads() + block.thread(), teamSize * block.threads());
    if (step.next == 0) --open;
    block.sync();
    if (leader) {
      finish(block, step, counter, teamSize);
      shared.cursors[turn] = step.next;
    }
    block.sync();
  }
  if (leader) {
    block.fence();  // This block's last count comes before the counters' reuse.
    block.write(polling.finished + block.index(), 1);
  }
}

}  // namespace hetccl::gpu
