#include "plugins/mock/native.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <set>

#include "base/backoff.hpp"
#include "base/error.hpp"
#include "base/types.hpp"
#include "device/host_reduce.hpp"

namespace hetccl::mock {

/// Bytes from one rank to another. Each counter publishes the part of the ring that it has passed.
struct Pipe {
  std::atomic<size_t> written;
  std::atomic<size_t> read;
  std::byte ring[128 * KiB];

  size_t write(std::span<std::byte> bytes) {
    const size_t at = written % sizeof ring;
    const size_t count = std::min({bytes.size(), sizeof ring - (written - read), sizeof ring - at});
    std::copy_n(bytes.data(), count, ring + at);
    written += count;
    return count;
  }

  size_t take(std::span<std::byte> bytes) {
    const size_t at = read % sizeof ring;
    const size_t count = std::min({bytes.size(), written - read, sizeof ring - at});
    std::copy_n(ring + at, count, bytes.data());
    read += count;
    return count;
  }
};

namespace {

constexpr int mostNativeRanks = 16;

struct Segment {
  std::atomic<int> joined;
  Pipe pipes[mostNativeRanks][mostNativeRanks];
};

/// What matters comes last, so that an id that was cut short is of no use.
struct NativeId {
  char filler[4096];
  FileLocator segment;
  uint32_t magic;
};
static_assert(sizeof(NativeId) == 4108);
constexpr uint32_t idMagic = 0x6d6f636b;

/// The segments that this process made, until their ranks have opened them.
struct OfferedSegments {
  std::mutex mutex;
  std::map<int, Descriptor> files;
};

OfferedSegments& offeredSegments() {
  static OfferedSegments offered;
  return offered;
}

bool reduces(const hetcclNativeCall& call) { return call.kind <= hetcclNativeReduceScatter; }

/// Whether data goes from one rank to another in this call.
bool flows(const NativeCall& call, int from, int to) {
  const int self = call.communicator->rank;
  switch (call.kind) {
    case hetcclNativeReduce: return to == call.peer;
    case hetcclNativeBroadcast: return from == call.peer;
    case hetcclNativeSend: return from == self && to == call.peer;
    case hetcclNativeRecv: return from == call.peer && to == self;
    default: return true;
  }
}

/// What both ends of a message must agree on. As with NCCL, that includes how many collectives form a group.
using Header = std::array<std::byte, 4 * sizeof(size_t)>;
Header headerOf(const NativeCall& call, const std::vector<NativeCall>& group) {
  const size_t collectives = std::ranges::count_if(group, [&](const NativeCall& other) {
    return other.communicator == call.communicator && std::max(call.kind, other.kind) < hetcclNativeSend;
  });
  const size_t kind = std::min(call.kind, hetcclNativeSend);
  return std::bit_cast<Header>(
      std::array<size_t, 4>{kind, collectives, call.bytes(), reduces(call) ? call.type * 16UL + call.op : 0});
}

}  // namespace

hetcclNativeInfo nativeInfo() {
  return {.name = "mockCL 1.0",
          .idBytes = sizeof(NativeId),
          .types = (1U << hetcclFloat8e4m3) - 1,
          .ops = (1U << hetcclAvg) - 1,
          .kinds = (2U << hetcclNativeRecv) - 1};
}

void makeNativeId(void* id) {
  Descriptor file = sharedMemoryFile(sizeof(Segment));
  const NativeId made{.segment = FileLocator::of(file), .magic = idMagic};
  std::memcpy(id, &made, sizeof made);
  const std::lock_guard lock(offeredSegments().mutex);
  offeredSegments().files[made.segment.descriptor] = std::move(file);
}

Communicator::Communicator(const void* id, int size, int rank) : size(size), rank(rank) {
  NativeId given{};
  std::memcpy(&given, id, sizeof given);
  if (given.magic != idMagic) throw Error(hetcclInvalidArgument, "the id is damaged");
  if (size > mostNativeRanks || rank < 0 || rank >= size)
    throw Error(hetcclInvalidArgument, "there can be no rank {} of {}", rank, size);
  shared = Mapping(given.segment.open(), sizeof(Segment));

  auto& joined = reinterpret_cast<Segment*>(shared.data())->joined;
  ++joined;
  for (Backoff backoff(0); joined < size; backoff.pause())
    if (backoff.waited() > std::chrono::seconds(60)) throw Error(hetcclRemoteError, "not every rank joined");
  if (rank != 0 || given.segment.process != getpid()) return;
  const std::lock_guard lock(offeredSegments().mutex);
  offeredSegments().files.erase(given.segment.descriptor);
}

Pipe& Communicator::pipe(int from, int to) const { return reinterpret_cast<Segment*>(shared.data())->pipes[from][to]; }

NativeCall::NativeCall(const hetcclNativeCall& call, Pins& pins)
    : hetcclNativeCall(call), communicator(handleOf(comm)) {
  if (!(nativeInfo().types >> type & 1) || (reduces(call) && !(nativeInfo().ops >> op & 1)))
    throw Error(hetcclInvalidArgument, "the library lacks {} or its op", dataTypes[type].name);
  const bool rooted = kind == hetcclNativeReduce || kind >= hetcclNativeBroadcast;
  if (rooted && (peer < 0 || peer >= communicator->size))
    throw Error(hetcclInvalidArgument, "there is no rank {}", peer);
  const bool root = peer == communicator->rank;
  if (kind != hetcclNativeRecv && (kind != hetcclNativeBroadcast || root))
    input = pins.reach(input, bytes() * (kind == hetcclNativeReduceScatter ? communicator->size : 1), "a native input");
  if (kind != hetcclNativeSend && (kind != hetcclNativeReduce || root))
    output = pins.reach(output, bytes() * (kind == hetcclNativeAllGather ? communicator->size : 1), "a native output");
}

size_t NativeCall::bytes() const { return count * sizeOf(type); }

bool GroupRun::acquire() {
  for (const NativeCall& call : calls_) {
    if (std::ranges::count(held_, call.communicator.get()) > 0) continue;
    if (call.communicator->busy.exchange(true)) {
      for (Communicator* communicator : std::exchange(held_, {})) communicator->busy = false;
      return false;
    }
    held_.push_back(call.communicator.get());
  }
  return true;
}

void GroupRun::post(const NativeCall& call) {
  const Communicator& comm = *call.communicator;
  const Header header = headerOf(call, calls_);
  for (int peer = 0; peer < comm.size; ++peer) {
    if (call.kind != hetcclNativeSend && flows(call, peer, comm.rank))
      receives_.push_back(
          {&call, &comm.pipe(peer, comm.rank), peer, std::vector<std::byte>(sizeof header + call.bytes())});
    if (call.kind == hetcclNativeRecv || !flows(call, comm.rank, peer)) continue;
    const auto* payload = static_cast<const std::byte*>(call.input);
    if (call.kind == hetcclNativeReduceScatter) payload += peer * call.bytes();
    sends_.push_back({&call, &comm.pipe(comm.rank, peer), peer, {header.begin(), header.end()}});
    sends_.back().bytes.insert(sends_.back().bytes.end(), payload, payload + call.bytes());
  }
}

bool GroupRun::advance() {
  if (std::ranges::any_of(calls_, [](const NativeCall& call) { return call.communicator->aborted.load(); })) {
    end();
    return true;
  }
  if (held_.empty()) {
    if (!acquire()) return false;
    for (const NativeCall& call : calls_) post(call);
  }

  bool advanced = false;
  bool complete = true;
  for (auto [messages, move] : {std::pair(&sends_, &Pipe::write), std::pair(&receives_, &Pipe::take)}) {
    std::set<Pipe*> occupied;  // By an earlier message.
    for (Message& message : *messages) {
      if (occupied.contains(message.pipe)) continue;
      const size_t moved = (message.pipe->*move)(std::span(message.bytes).subspan(message.moved));
      message.moved += moved;
      advanced |= moved > 0;
      if (message.moved < message.bytes.size()) occupied.insert(message.pipe);
    }
    complete &= occupied.empty();
  }
  for (const Message& message : sends_) complete &= message.pipe->read == message.pipe->written;
  for (const Message& message : receives_) {
    const Header header = headerOf(*message.call, calls_);
    if (message.moved < sizeof header || std::equal(header.begin(), header.end(), message.bytes.begin())) continue;
    message.call->communicator->mismatched = true;
    complete = false;
  }
  if (!complete) return advanced;
  for (const NativeCall& call : calls_) deliver(call);
  end();
  return true;
}

void GroupRun::deliver(const NativeCall& call) {
  std::vector<const void*> terms;
  for (const Message& message : receives_) {
    if (message.call != &call) continue;
    const std::byte* payload = message.bytes.data() + sizeof(Header);
    const size_t offset = call.kind == hetcclNativeAllGather ? message.peer * call.bytes() : 0;
    if (reduces(call)) {
      terms.push_back(payload);
    } else {
      std::copy_n(payload, call.bytes(), static_cast<std::byte*>(call.output) + offset);
    }
  }
  if (terms.empty()) return;
  const int inputCount = terms.size();
  hostReducer(call.type, call.op)({terms.data(), &call.output, inputCount, 1, call.count, call.type, call.op, 1, -1},
                                  -1);
}

void GroupRun::end() {
  for (Communicator* communicator : held_) communicator->busy = false;
  ended_ = true;
}

}  // namespace hetccl::mock
