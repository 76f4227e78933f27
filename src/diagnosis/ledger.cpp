#include "diagnosis/ledger.hpp"

#include "base/wire.hpp"

namespace hetccl {

std::optional<Signature> Ledger::find(uint32_t sequence) const {
  constexpr auto acquire = std::memory_order_acquire;
  const auto kept = [&] { return last_.load(acquire) - sequence < depth - 1; };
  if (!kept()) return {};
  const Entry& entry = entries_[sequence % depth];
  const auto call = std::bit_cast<Signature>(std::array{entry[0].load(acquire), entry[1].load(acquire)});
  return kept() && call.sequence() == sequence && sequence != 0 ? std::optional(call) : std::nullopt;
}

std::string Ledger::excerpt() const {
  constexpr uint32_t length = 128;
  const uint32_t last = last_.load(std::memory_order_acquire);
  wire::Writer writer;
  for (uint32_t sequence = last - length + 1; sequence != last + 1; ++sequence) {
    if (const std::optional<Signature> call = find(sequence)) {
      const auto words = std::bit_cast<std::array<uint64_t, 2>>(*call);
      writer(words[0], words[1]);
    }
  }
  return writer.take();
}

std::optional<Error> Ledger::compare(std::string_view ourName, std::string_view theirName,
                                     std::string_view excerpt) const {
  for (wire::Reader reader(excerpt); !reader.done();) {
    const auto theirs = std::bit_cast<Signature>(std::array{reader.next<uint64_t>(), reader.next<uint64_t>()});
    const std::optional<Signature> ours = find(theirs.sequence());
    if (ours && *ours != theirs) return Mismatch(ourName, *ours, std::string(theirName), theirs);
  }
  return {};
}

}  // namespace hetccl
