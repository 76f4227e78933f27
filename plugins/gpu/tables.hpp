// The kernel that routes rows by tables. It is written against the `Block` of kernels.hpp, and also runs on the host.
#pragma once

#include "kernels.hpp"

namespace hetccl::gpu {

/// The table kernel's argument, with device addresses.
struct TableWork {
  bool sorts;
  hetcclFan fan;
  hetcclSort sort;

  size_t packsPerRow;  ///< Of the fan.
};

/// The host-side address of `void(TableWork)`.
const void* tableKernel();

inline TableWork tableWork(const hetcclFan& fan) {
  return {false, fan, {}, (fan.rowBytes + Pack::size - 1) / Pack::size};
}
inline TableWork tableWork(const hetcclSort& sort) { return {true, {}, sort, 0}; }

struct TableState {
  int32_t found[blockThreads];  ///< By thread: the entries of its stretch that belong to the block's bucket.
};

/// A sum keeps a NaN whatever its bits, so it can decode with a shift, and stay bound by memory.
struct ShiftedBfloat16 : Bfloat16 {
  static HETCCL_DEVICE_CODE float decode(Bits bits) { return bitCast<float>(uint32_t{bits} << 16); }
};

template <class Format>
HETCCL_DEVICE_CODE Pack sumTied(const hetcclFan& fan, size_t firstEntry, size_t offset) {
  Values<Format> sum(Pack{});
  for (size_t entry = firstEntry; entry < firstEntry + fan.width; ++entry) {
    const int32_t tied = fan.table[entry];
    if (tied < 0) continue;
    const uint8_t* from = static_cast<const uint8_t*>(fan.scattered) + tied * fan.rowBytes + offset;
    Values<Format> term(load(from, fan.rowBytes - offset));
    if (fan.weights) term.multiplyBy(fan.weights[entry]);
    sum.template absorb<hetcclSum>(term);
  }
  return sum.rounded();
}

/// One pack of one row.
HETCCL_DEVICE_CODE void fanPack(const hetcclFan& fan, size_t row, size_t offset) {
  const size_t firstEntry = (fan.lines ? fan.lines[row] : row) * fan.width;
  const size_t left = fan.rowBytes - offset;
  uint8_t* own = static_cast<uint8_t*>(fan.rows) + row * fan.rowBytes + offset;
  if (fan.sums) {
    if (fan.type == hetcclFloat32) return store(own, left, sumTied<Plain<float, uint32_t>>(fan, firstEntry, offset));
    if (fan.type == hetcclFloat16) return store(own, left, sumTied<Float16>(fan, firstEntry, offset));
    return store(own, left, sumTied<ShiftedBfloat16>(fan, firstEntry, offset));
  }
  const Pack pack = load(own, left);
  for (size_t entry = firstEntry; entry < firstEntry + fan.width; ++entry) {
    const int32_t tied = fan.table[entry];
    if (tied >= 0) store(static_cast<uint8_t*>(fan.scattered) + tied * fan.rowBytes + offset, left, pack);
  }
}

/// Each thread takes a stretch of the entries, and its places follow those of the threads before it.
template <class Block>
HETCCL_DEVICE_CODE void fillBucket(Block block, const hetcclSort& sort, int32_t bucket, TableState& shared) {
  const size_t entries = sort.entries;
  const size_t stretch = (entries + block.threads() - 1) / block.threads();
  const size_t first = block.thread() * stretch;
  const size_t end = first + stretch < entries ? first + stretch : entries;
  int32_t found = 0;
  for (size_t entry = first; entry < end; ++entry) found += sort.keys[entry] == sort.first + bucket;
  shared.found[block.thread()] = found;
  block.sync();

  int32_t count = 0;
  for (unsigned thread = 0; thread < block.thread(); ++thread) count += shared.found[thread];
  for (size_t entry = first; entry < end; ++entry) {
    if (sort.keys[entry] != sort.first + bucket) continue;
    sort.places[entry] = count < sort.capacity ? bucket * sort.capacity + count : -1;
    ++count;
  }
  if (block.thread() + 1 == block.threads()) {
    sort.counts[bucket] = count < sort.capacity ? count : sort.capacity;
    if (count > sort.capacity) block.write(sort.fault, 1);
  }
  block.sync();
}

template <class Block>
HETCCL_DEVICE_CODE void runTables(Block block, const TableWork& work, TableState& shared) {
  const size_t first = size_t{block.index()} * block.threads() + block.thread();
  const size_t stride = size_t{block.count()} * block.threads();
  if (!work.sorts) {
    for (size_t pack = first; pack < work.fan.count * work.packsPerRow; pack += stride)
      fanPack(work.fan, pack / work.packsPerRow, pack % work.packsPerRow * Pack::size);
    return;
  }
  const hetcclSort& sort = work.sort;
  for (size_t entry = first; entry < static_cast<size_t>(sort.entries); entry += stride) {
    const int32_t key = sort.keys[entry];
    if (key < sort.first || key >= sort.first + sort.buckets) sort.places[entry] = -1;
    if (key < -1 || key >= sort.keyLimit) block.write(sort.fault, 1);
  }
  for (unsigned bucket = block.index(); bucket < static_cast<unsigned>(sort.buckets); bucket += block.count())
    fillBucket(block, sort, static_cast<int32_t>(bucket), shared);
}

}  // namespace hetccl::gpu
