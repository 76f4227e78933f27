#include <algorithm>
#include <cstring>
#include <numeric>

#include "device/checks/bench.hpp"
#include "device/host_reduce.hpp"

namespace hetccl::conformance {
namespace {

using Table = std::vector<int32_t>;

void requireRowKernels(Bench& bench) { skipUnless(bench.device().info().copiesRows != 0, "no row kernels"); }

template <class T>
Bytes asBytes(const std::vector<T>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

template <class T>
T* tableOnDevice(Bench& bench, const std::vector<T>& values) {
  return reinterpret_cast<T*>(bench.onDevice(asBytes(values)));
}

/// As pages do: from strided rows on the device to a packed slot, or back.
void copiesStridedRows(Bench& bench) {
  requireRowKernels(bench);
  constexpr size_t operands = 3, rows = 5, bytes = 32 * KiB, room = bytes / operands;
  for (const size_t rowBytes : {1, 64, 1001}) {
    for (const bool packs : {true, false}) {
      const hetcclRows shape{rows, rowBytes + (packs ? 48 : 0), rowBytes + (packs ? 0 : 7)};
      const Bytes content = bench.randomBytes(bytes);
      Bytes expected = bench.randomBytes(bytes);
      const std::byte* from = packs ? bench.onDevice(content) : bench.pinned(content);
      std::byte* to = packs ? bench.pinned(expected) : bench.onDevice(expected);
      std::vector<const void*> inputs;
      std::vector<void*> outputs;
      for (size_t at = 0; at < operands * room; at += room) {
        inputs.push_back(from + at);
        outputs.push_back(to + at);
        for (size_t row = 0; row < rows; ++row)
          std::memcpy(&expected[at + row * shape.outputStride], &content[at + row * shape.inputStride], rowBytes);
      }
      const hetcclWork work = bench.withOperands({.count = rowBytes, .scaledInput = -1}, inputs, outputs);
      bench.launch({{{.kind = hetcclCommandRows, .work = work, .rows = shape}}});
      expect(bench.read(to, bytes) == expected, fmt::format("rows of {} bytes were copied wrongly", rowBytes));
    }
  }
}

/// `fan` says what to do. With `indirect` it gets lines and weights too.
void compareFan(Bench& bench, hetcclFan fan, bool indirect) {
  constexpr size_t count = 41, width = 3, entries = count * width;
  Table table(entries), lines(count);
  std::vector<float> weights(entries);
  for (size_t entry = 0; entry < entries; ++entry) {
    table[entry] = entry % 4 == 0 || entry < width ? -1 : static_cast<int32_t>(entry * 7 % entries);
    weights[entry] = static_cast<float>(entry) / 37 - 1;
  }
  std::iota(lines.rbegin(), lines.rend(), 0);
  Bytes rows = bench.randomBytes((count + 1) * fan.rowBytes);
  Bytes scattered = bench.randomBytes((entries + 1) * fan.rowBytes);
  for (std::byte& each : scattered) each &= std::byte{0xbf};  // Every type is then finite, with no sum beyond it.

  fan.count = count;
  fan.width = width;
  hetcclFan onHost = fan;
  onHost.rows = rows.data();
  onHost.scattered = scattered.data();
  onHost.table = table.data();
  fan.rows = bench.onDevice(rows);
  fan.scattered = bench.onDevice(scattered);
  fan.table = tableOnDevice(bench, table);
  if (indirect) {
    fan.lines = tableOnDevice(bench, lines);
    fan.weights = tableOnDevice(bench, weights);
    onHost.lines = lines.data();
    onHost.weights = weights.data();
  }
  bench.device().fan(fan, bench.stream());
  fanOnHost(onHost);
  expect(bench.read(fan.rows, rows.size()) == rows && bench.read(fan.scattered, scattered.size()) == scattered,
         fmt::format("rows of {} bytes of {}, {} lines and weights, differ from the host's", fan.rowBytes,
                     dataTypes[fan.type].name, indirect ? "with" : "without"));
}

void spreadsRows(Bench& bench) {
  requireRowKernels(bench);
  for (const size_t rowBytes : {1, 4, 250, 4096}) {
    for (const bool indirect : {false, true}) compareFan(bench, {.rowBytes = rowBytes, .type = hetcclUint8}, indirect);
  }
}

void sumsRows(Bench& bench) {
  requireRowKernels(bench);
  for (const hetcclDataType_t type : {hetcclFloat16, hetcclBfloat16, hetcclFloat32}) {
    for (const size_t values : {1, 67, 1024}) {
      for (const bool indirect : {false, true})
        compareFan(bench, {.rowBytes = values * sizeOf(type), .sums = 1, .type = type}, indirect);
    }
  }
}

/// The keys from 2 to 6 have buckets, and those up to 8 exist.
void compareSort(Bench& bench, const Table& keys, int32_t capacity) {
  hetcclSort sort{.fault = bench.flag(0), .keyLimit = 9, .first = 2, .buckets = 5, .capacity = capacity};
  Table places, counts(sort.buckets);
  bool fault = false;
  for (const int32_t key : keys) {
    const int32_t bucket = key - sort.first;
    const bool ours = bucket >= 0 && bucket < sort.buckets;
    const bool fits = ours && counts[bucket] < capacity;
    places.push_back(fits ? bucket * capacity + counts[bucket]++ : -1);
    fault |= ours != fits || key < -1 || key >= sort.keyLimit;
  }
  sort.entries = static_cast<int32_t>(keys.size());
  sort.keys = tableOnDevice(bench, keys);
  sort.places = tableOnDevice(bench, Table(keys.size(), 77));
  sort.counts = tableOnDevice(bench, Table(counts.size(), 77));
  bench.device().sort(sort, bench.stream());
  bench.synchronize();
  expect(*sort.fault == (fault ? 1 : 0), fault ? "an overflow or a bad key went unreported" : "a fault was made up");
  if (fault) return;
  expect(bench.read(sort.places, sizeof(int32_t) * places.size()) == asBytes(places), "the places are wrong");
  expect(bench.read(sort.counts, sizeof(int32_t) * counts.size()) == asBytes(counts), "the counts are wrong");
}

void sortsEntries(Bench& bench) {
  requireRowKernels(bench);
  for (const int32_t entries : {1, 100, 5003}) {
    Table keys;
    for (const std::byte each : bench.randomBytes(entries)) keys.push_back(std::to_integer<int32_t>(each) % 10 - 1);
    compareSort(bench, keys, entries);
  }
  for (const Table& keys : {Table{3, 3}, Table{3, 3, 3}, Table{3, 9}, Table{-2, 3}}) compareSort(bench, keys, 2);
}

}  // namespace

std::vector<Check> rowChecks() {
  return {
      {"a rows command copies between any strides", copiesStridedRows},
      {"a fan copies each row to those that it is tied to", spreadsRows},
      {"a fan's sums give the host's bits", sumsRows},
      {"a sort keeps the order, and reports its faults", sortsEntries},
  };
}

}  // namespace hetccl::conformance
