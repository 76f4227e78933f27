#include "control/protocol.hpp"

#include "base/wire.hpp"

namespace hetccl::control {

constexpr size_t longestError = 64 * KiB;

std::string Version::text() const {
  return fmt::format("hetccl {}.{}.{} (wire version {})", release / 10000, release / 100 % 100, release % 100, wire);
}

std::string Contact::name() const {
  return place.empty() ? fmt::format("rank {}", rank) : fmt::format("rank {} ({})", rank, place);
}

std::vector<Rank> treeChildren(Rank rank, int size) {
  std::vector<Rank> children;
  for (const Rank child : {2 * rank + 1, 2 * rank + 2}) {
    if (child < size) children.push_back(child);
  }
  return children;
}

std::vector<Rank> neighbours(Rank rank, int size) {
  std::vector<Rank> ranks = treeChildren(rank, size);
  ranks.insert(ranks.end(), {treeParent(rank), (rank + 1) % size, (rank + size - 1) % size});
  return ranks;
}

std::string encodeError(const Error& error) {
  return wire::encode(static_cast<uint32_t>(error.code()), std::string_view(error.what()).substr(0, longestError));
}

Error decodeError(std::string_view bytes) {
  wire::Reader reader(bytes);
  const bool joint = reader.next<uint32_t>() == hetcclInvalidUsage;
  return {joint ? hetcclInvalidUsage : hetcclRemoteError, "{}",
          reader.next<std::string_view>().substr(0, longestError)};
}

}  // namespace hetccl::control
