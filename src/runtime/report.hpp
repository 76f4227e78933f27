#pragma once

#include "runtime/communicator.hpp"

namespace hetccl {

/// The JSON of hetcclCommReport.
std::string report(Communicator& communicator, std::string_view topic);

}  // namespace hetccl
