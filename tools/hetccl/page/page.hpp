#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace hetccl {

/// One page that needs no other file. `data` has a "plan", or a "sweep" and the "plans" of its schedules.
std::string pageOf(const nlohmann::ordered_json& data);

}  // namespace hetccl
