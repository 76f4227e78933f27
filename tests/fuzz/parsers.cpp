// A libFuzzer target for all that hetccl reads from files, settings and other ranks. An input's first byte picks the
// parser, which may refuse the rest with an Error and do nothing worse.
#include <cstring>
#include <fstream>

#include "base/mapping.hpp"
#include "base/wire.hpp"
#include "control/handshake.hpp"
#include "control/launcher.hpp"
#include "control/secret.hpp"
#include "control/ticket.hpp"
#include "diagnosis/board.hpp"
#include "diagnosis/review.hpp"
#include "runtime/tuning_file.hpp"
#include "topology/discovery.hpp"
#include "topology/file.hpp"
#include "transport/credit/inbox.hpp"

namespace hetccl {
namespace {

struct Parser {
  void (*parse)(std::string_view);
  std::string (*seed)();
};

template <class T>
T leadingBytes(std::string_view bytes) {
  T value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

template <class T>
std::string bytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

/// Three ranks that wait for each other.
std::vector<Snapshot> stalledRanks() {
  std::vector<Snapshot> ranks;
  for (Rank rank = 0; rank < 3; ++rank) {
    const Rank next = (rank + 1) % 3;
    ranks.push_back({.communicator = "c",
                     .rank = rank,
                     .size = 3,
                     .process = std::to_string(rank),
                     .lanes = {{0, 1, 1}, {2 * next + 2, 1}},
                     .waits = {{2 * next + 2, 1, "recv #1", 2, true, {next}}},
                     .calls = {{0, 1, "barrier #1", 8, 0.5}}});
  }
  return ranks;
}

void readAnswer(std::string_view bytes) {
  Board board;
  board.hear(bytes);
  const Snapshots known = board.known();
  for (const auto& [key, rank] : known) {
    for (const Snapshot::Wait& wait : rank.waits) explainStall(known, rank, wait);
  }
}

void readRecords(std::string_view text) {
  const Record record = parseRecord(text);
  std::vector records{record};
  for (const Snapshot& other : record.others) {
    if (other.size <= maxRanks) records.push_back({.self = other});
  }
  review(records);
}

void readTuning(std::string_view text) {
  const Descriptor file = sharedMemoryFile(0);
  const std::string path = fmt::format("/proc/self/fd/{}", file.get());
  std::ofstream(path) << text;
  loadTuning(path);
}

void readSetting(std::string_view text) {
  static const std::vector<SettingInfo> rows = describe({});
  Settings settings;
  settings.set(rows[leadingBytes<uint8_t>(text) % rows.size()].name, text.substr(text.empty() ? 0 : 1));
  describe(settings);
}

void shakeHands(std::string_view bytes) {
  for (control::Handshake end : {control::Handshake("key"), control::Handshake("key", {})}) {
    end.start();
    auto outcome = control::Handshake::Outcome::pending;
    for (std::string_view rest = bytes;
         outcome == control::Handshake::Outcome::pending && rest.size() >= end.expected();) {
      const std::string_view message = rest.substr(0, end.expected());
      rest.remove_prefix(message.size());
      outcome = end.receive(message).outcome;
    }
    if (outcome == control::Handshake::Outcome::trusted) std::abort();
  }
}

/// Frames of a link, over TCP or verbs. Each piece is an allocation of its own, so that an overrun shows.
void readFrames(std::string_view bytes) {
  static const Topology topology = parseShorthand("host:2x1");
  static const std::vector<std::byte> payload(4 * KiB);
  net::Inbox inbox({topology, 0, 1}, 256);
  std::vector<std::vector<std::byte>> pieces;
  for (; bytes.size() > sizeof(net::Frame); bytes.remove_prefix(1 + sizeof(net::Frame))) {
    if (const auto size = static_cast<uint8_t>(bytes[0]); size < 200) {
      inbox.post({pieces.emplace_back(size).data(), size, {}, size % 2 == 1});
    }
    inbox.catchUp();
    auto frame = leadingBytes<net::Frame>(bytes.substr(1));
    inbox.hear(frame);
    if (frame.kind != net::Frame::Kind::data) continue;
    inbox.copyIn(frame, std::span(payload).first(std::min<size_t>(frame.bytes, payload.size())));
  }
}

std::string someFrames() {
  using enum net::Frame::Kind;
  const net::Offset next = 100 + net::PieceQueue::callCharge;
  return "\xff" + bytesOf(net::Frame{.bytes = 60, .kind = data}) + char{100} +
         bytesOf(net::Frame{.offset = 60, .bytes = 40, .kind = data}) + char{0} +
         bytesOf(net::Frame{.offset = next, .kind = empty}) + "\xff" +
         bytesOf(net::Frame{.offset = next + 1, .kind = announce});
}

using Text = std::string_view;

const std::array parsers = {
    Parser{[](Text text) { borderSpeeds(parseTopology(text)); },
           [] { return toJson(parseShorthand("cuda:1x2@1G,hip:1")); }},
    Parser{[](Text text) { parseShorthand(text); }, [] { return std::string("cuda/a:2x8@4x200G,hip:1x8"); }},
    Parser{[](Text bytes) { assemble(std::vector{std::string(bytes)}); },
           [] { return describeSelf({}, {.name = "host", .vendor = "host"}, "127.0.0.1"); }},
    Parser{[](Text bytes) { borderSpeeds(decodeTopology(bytes, 3)); },
           [] { return wire::encode(parseShorthand("cuda:1x2@1G,hip:1")); }},
    Parser{readTuning,
           [] {
             return toJson(TuningFile{4, 2, {{{4096, parseSchedule("window:2")}}}});
           }},
    Parser{readRecords,
           [] {
             return toJson(Record{"error", stalledRanks()[0], stalledRanks()});
           }},
    Parser{readSetting, [] { return std::string("\r1.5GiB"); }},
    Parser{[](Text text) { control::parseRoot(text); }, [] { return std::string("[2001:db8::1]:29500"); }},
    Parser{[](Text text) { control::firstSlurmHost(text); }, [] { return std::string("node[03-07,11],other"); }},
    Parser{[](Text bytes) { control::Ticket::from(leadingBytes<hetcclUniqueId>(bytes)); },
           [] {
             return bytesOf(control::Ticket{control::sign("", ""), {{"192.0.2.1", 1}, {"2001:db8::1", 1}}}.toId());
           }},
    Parser{shakeHands, [] { return control::Handshake("key").start() + std::string(128, 'x'); }},
    Parser{[](Text bytes) { wire::decode<control::Application>(bytes); },
           [] { return wire::encode(control::Application{}); }},
    Parser{[](Text bytes) { wire::decode<control::Welcome>(bytes); },
           [] {
             return wire::encode(control::Welcome{"salt", {{}}});
           }},
    Parser{[](Text bytes) { control::decodeError(bytes); },
           [] {
             return control::encodeError({hetcclRemoteError, "lost"});
           }},
    Parser{readAnswer, [] { return wire::encode(stalledRanks()); }},
    Parser{readFrames, someFrames},
};

}  // namespace
}  // namespace hetccl

/// Writes a valid input of each parser into the folder FUZZ_SEEDS. One that is refused ends the run.
extern "C" HETCCL_API int LLVMFuzzerInitialize(int*, char***) {
  hetccl::setLogLevel(hetccl::LogLevel::off);
  const char* folder = std::getenv("FUZZ_SEEDS");
  for (size_t index = 0; folder != nullptr && index < hetccl::parsers.size(); ++index) {
    const std::string seed = hetccl::parsers[index].seed();
    hetccl::parsers[index].parse(seed);
    std::ofstream(fmt::format("{}/seed{}", folder, index)) << static_cast<char>(index) << seed;
  }
  return 0;
}

extern "C" HETCCL_API int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  if (size == 0) return 0;
  try {
    hetccl::parsers[data[0] % hetccl::parsers.size()].parse({reinterpret_cast<const char*>(data) + 1, size - 1});
  } catch (const hetccl::Error&) {
    return 0;
  }
  return 0;
}
