#pragma once

#include <filesystem>
#include <nlohmann/json_fwd.hpp>
#include <ostream>
#include <string>

namespace hetccl {

/// Indented. Bytes that are not UTF-8, as in a host's name, are replaced.
std::string jsonText(const nlohmann::ordered_json& data);

/// Throws an error that names the file.
void writeFile(const std::string& path, const std::string& text);

/// Throws if any of what was written to it was lost.
void flushResults(std::ostream& out);

/// Of the libhetccl.so that this program uses. Its plugins and stand-ins are in the folder hetccl beside it.
std::filesystem::path libraryPath();

}  // namespace hetccl
