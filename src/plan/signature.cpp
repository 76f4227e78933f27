#include "plan/signature.hpp"

namespace hetccl {
namespace {

std::string_view collectiveName(Signature signature) {
  const auto index = static_cast<size_t>(signature.collective());
  return index < collectiveNames.size() ? collectiveNames[index] : "unknown";
}

std::string_view typeName(uint8_t type) { return type < dataTypes.size() ? dataTypes[type].name : "unknown"; }
std::string_view opName(uint8_t op) { return op < opNames.size() ? opNames[op] : "unknown"; }

Error difference(std::string_view self, Signature ours, std::string_view peer, Signature theirs) {
  const auto differ = [&](std::string_view what, const auto& theirValue, const auto& ourValue) {
    return Error(hetcclInvalidUsage, "{}: {} {} {}, but {} {} {}", ours.name(), peer, what, theirValue, self, what,
                 ourValue);
  };
  if (theirs.sequence() != ours.sequence()) {
    // A message was left over or is missing, so an earlier call ended on one rank although the two disagreed.
    return {hetcclInvalidUsage,
            "{}: {} got a message of {} (count {}, type {}, op {}, root {}) from {}: they have not made the same calls",
            ours.name(),
            self,
            theirs.name(),
            theirs.count(),
            typeName(theirs.typeByte()),
            opName(theirs.opByte()),
            theirs.root(),
            peer};
  }
  if (theirs.collective() != ours.collective()) return differ("called", collectiveName(theirs), collectiveName(ours));
  if (theirs.typeByte() != ours.typeByte())
    return differ("passed type", typeName(theirs.typeByte()), typeName(ours.typeByte()));
  if (theirs.opByte() != ours.opByte()) return differ("passed op", opName(theirs.opByte()), opName(ours.opByte()));
  if (theirs.root() != ours.root()) return differ("passed root", theirs.root(), ours.root());
  const bool uneven = ours.collective() == Collective::reduceScatterV || ours.collective() == Collective::allGatherV;
  return differ(uneven ? "passed counts with the digest" : "passed count", theirs.count(), ours.count());
}

}  // namespace

std::string Signature::name() const { return fmt::format("{} #{}", collectiveName(*this), sequence()); }

Mismatch::Mismatch(std::string_view self, Signature ours, std::string peer, Signature theirs)
    : Error(difference(self, ours, peer, theirs)), peer(std::move(peer)), theirs(theirs) {}

}  // namespace hetccl
