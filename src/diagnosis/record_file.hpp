#pragma once

#include <filesystem>

#include "diagnosis/snapshot.hpp"

namespace hetccl {

/// What a rank writes when it fails, stalls or is asked to.
struct Record {
  static constexpr int version = 1;
  static constexpr size_t mostMiB = 64;

  std::string occasion;  ///< The error or the warning. Empty if it was asked for.
  Snapshot self;
  std::vector<Snapshot> others;  ///< What it knew of other ranks and communicators. All times are by the wall clock.
};

std::string toJson(const Record& record);
/// Throws an error that says what is wrong with it.
Record parseRecord(std::string_view text);
Record loadRecord(const std::filesystem::path& file);

std::string quotedForJson(const std::string& text);

/// The folder that HETCCL_RECORDS names, or by default one of this user's under the temporary folder.
std::filesystem::path recordsFolder(const std::string& setting);
/// Replaces the file in one step, and returns its path. Only this user can read it. The default folder must be this
/// user's alone, and keeps only its newest files.
std::filesystem::path storeFile(const std::string& setting, const std::string& name, std::string_view text);

}  // namespace hetccl
