#pragma once

#include "runtime/channels.hpp"

namespace hetccl {

/// The JSON of hetcclCommReport.
std::string report(const Channels& channels, std::string_view topic);

}  // namespace hetccl
