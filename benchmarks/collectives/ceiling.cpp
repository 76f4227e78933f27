#include "ceiling.hpp"

#include <algorithm>
#include <cstring>

#include "device/host_reduce.hpp"

namespace hetccl::contest {
namespace {

using checking::Kind;
using checking::Part;

auto repeated(auto once) {
  return [once](int calls) {
    for (int done = 0; done < calls; ++done) once();
  };
}

void copyCached(void* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  asm volatile("" ::: "memory");  // Nobody reads the copy.
}

/// Reads the input once and writes the result once. What one has more than the other goes to or comes from the cache.
template <auto write>
void passOverMemory(const Cell& cell) {
  constexpr size_t block = 16 * KiB;
  alignas(cacheLine) static std::byte cached[block];
  const size_t written = cell.bytesWritten;
  const size_t read = cell.inPlace && written > 0 ? 0 : cell.inputBytes;
  const size_t both = std::min(read, written);
  write(cell.host.output, cell.host.input, both);
  for (size_t at = both; at < read; at += block) copyCached(cached, cell.host.input + at, std::min(block, read - at));
  for (size_t at = both; at < written; at += block) write(cell.host.output + at, cached, std::min(block, written - at));
}

Bound memoryBound(const Cell& cell) {
  return {{.run = repeated([&cell] { passOverMemory<copyCached>(cell); })},
          {.run = repeated([&cell] { passOverMemory<copyStreaming>(cell); })}};
}

/// One queued copy within the device writes the result.
Bound deviceBound(const Cell& cell) {
  const auto run = [&cell](int calls) {
    for (int done = 0; done < calls; ++done) cell.queueCopy(cell.spare, cell.device.output, cell.bytesWritten);
    cell.finish();
  };
  return {{.run = run}};
}

size_t leastBytesReceived(const Part& part) {
  const size_t size = sizeOf(part.call.type);
  const size_t others = part.ranks - 1;
  switch (part.call.kind) {
    case Kind::barrier: return 1;
    case Kind::allReduce: return 2 * part.call.count * size * others / part.ranks;
    case Kind::reduce: return part.rank == (part.call.root + 1) % part.ranks ? 0 : part.call.count * size;  // A chain.
    case Kind::reduceScatter:
    case Kind::reduceScatterv: return part.outputCount * size * others;
    default: break;
  }
  size_t bytes = 0;
  for (const checking::Segment& segment : part.result) bytes += segment.source == part.rank ? 0 : segment.count * size;
  return bytes;
}

Bound socketBound(const Cell& cell, const SocketRing& ring) {
  const Part& part = cell.part;
  const size_t incoming = leastBytesReceived(part);
  const size_t outgoing = leastBytesReceived({part.call, (part.rank + 1) % part.ranks, part.ranks});
  Bound ways;
  for (const size_t piece : {128 * KiB, 512 * KiB, 4 * MiB}) {
    const SocketRing::Memory memory{cell.host.input, cell.host.output, cell.bytes, piece};
    if (part.call.kind == Kind::pingPong) {
      ways.push_back({.run = repeated([=, &ring] { ring.pingPong(memory, incoming); })});
    } else {
      ways.push_back({.run = repeated([=, &ring] { ring.shift(memory, outgoing, incoming); })});
    }
    if (piece >= cell.bytes) break;
  }
  return ways;
}

}  // namespace

Ceiling::Ceiling(const Communicator& referee, bool overTcp, bool onDevices) : onDevices_(onDevices), handOff_(referee) {
  if (overTcp) sockets_.emplace(referee);
}

std::vector<Bound> Ceiling::boundsOf(const Cell& cell) {
  std::vector<Bound> bounds = {onDevices_ ? deviceBound(cell) : memoryBound(cell)};
  const Kind kind = cell.part.call.kind;
  if (sockets_) {
    bounds.push_back(socketBound(cell, *sockets_));
  } else if (!checking::infoOf(kind).rooted) {  // In a rooted call the senders may run ahead.
    const int legs = kind == Kind::pingPong ? 2 : 1;
    bounds.push_back({{.run = [this, legs](int calls) { handOff_.pass(calls * legs); }}});
  }
  return bounds;
}

}  // namespace hetccl::contest
