#include "plan/symbols.hpp"

#include <algorithm>

#include "base/error.hpp"

namespace hetccl {
namespace {

uint64_t scramble(uint64_t value) {
  for (int round = 0; round < 3; ++round) value = ((value ^ value >> 31) + 1) * 0x9e3779b97f4a7c15;
  return value;
}

Run part(Run run, size_t skip, size_t bytes) {
  run.source += skip;
  run.bytes = bytes;
  return run;
}

void append(Symbols& symbols, const Run& run) {
  if (!symbols.empty() && part(symbols.back(), symbols.back().bytes, run.bytes) == run) {
    symbols.back().bytes += run.bytes;
  } else if (run.bytes > 0) {
    symbols.push_back(run);
  }
}

}  // namespace

Run Run::ofInput(Rank rank, size_t source, size_t bytes) { return {bytes, source, 1, scramble(rank), scramble(rank)}; }

Run reduceRuns(std::span<const Symbols> operands, uint64_t site) {
  Run sum{.bytes = operands[0][0].bytes, .source = operands[0][0].source, .recipe = site};
  for (const Symbols& operand : operands) {
    const Run& run = operand[0];
    if (run.contributions == 0) throw Error(hetcclInternalError, "it reduces memory that was never written");
    if (operand.size() > 1 || run.source != sum.source)
      throw Error(hetcclInternalError, "it reduces different elements");
    if (run.finished) throw Error(hetcclInternalError, "it reduces a value that is already final");
    sum.contributions += run.contributions;
    sum.contributors += run.contributors;
    sum.recipe = scramble(sum.recipe) ^ run.recipe;
  }
  return sum;
}

Symbols SymbolicMemory::read(size_t address, size_t bytes) const {
  Symbols symbols;
  const size_t end = address + bytes;
  auto next = runs_.upper_bound(address);
  if (next != runs_.begin()) --next;
  for (; next != runs_.end() && next->first < end; ++next) {
    const size_t first = std::max(address, next->first);
    const size_t last = std::min(end, next->first + next->second.bytes);
    if (last <= first) continue;
    append(symbols, {.bytes = first - address});
    append(symbols, part(next->second, first - next->first, last - first));
    address = last;
  }
  append(symbols, {.bytes = end - address});
  return symbols;
}

void SymbolicMemory::splitAt(size_t address) {
  auto before = runs_.lower_bound(address);
  if (before == runs_.begin()) return;
  auto& [start, run] = *--before;
  if (start + run.bytes <= address) return;
  runs_[address] = part(run, address - start, start + run.bytes - address);
  run.bytes = address - start;
}

void SymbolicMemory::write(size_t address, const Symbols& symbols) {
  for (const Run& run : symbols) {
    splitAt(address);
    splitAt(address + run.bytes);
    runs_.erase(runs_.lower_bound(address), runs_.lower_bound(address + run.bytes));
    if (run.bytes > 0) runs_[address] = run;
    address += run.bytes;
  }
}

}  // namespace hetccl
