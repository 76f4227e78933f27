#pragma once

#include <string>
#include <string_view>

#include "topology/topology.hpp"

/// Topologies as users write them. docs/topology.md has the formats.
namespace hetccl {

std::string toJson(const Topology& topology);

/// Throws an error that names the field. Hosts and clusters are numbered anew, by their first rank.
Topology parseTopology(std::string_view json);
Topology loadTopology(const std::string& path);

/// Such as cuda:2x8@4x200G,hip:1x8. Each part is VENDOR[/LABEL]:[HOSTSx]RANKS[@[NICSx]SPEED].
Topology parseShorthand(std::string_view text);

/// A file's, if there is one of that name, or else the shorthand's.
Topology topologyFrom(const std::string& pathOrShorthand);

/// For HETCCL_TOPOLOGY: takes the NICs' speeds and networks, and which ranks use which, from the file. Throws if the
/// file has other ranks, hosts or NICs than were found.
void applyTopologyFile(Topology& found, const Topology& file);

}  // namespace hetccl
