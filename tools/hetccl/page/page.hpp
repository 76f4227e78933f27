#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace hetccl {

/// One page that needs no other file. `data` has a "plan", or a "sweep" and the "plans" of its schedules.
std::string pageOf(const nlohmann::ordered_json& data);

/// Indented. Bytes that are not UTF-8, as in a host's name, are replaced.
std::string jsonText(const nlohmann::ordered_json& data);

/// Throws an error that names the file.
void writeFile(const std::string& path, const std::string& text);

}  // namespace hetccl
