#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/descriptor.hpp"
#include "base/error.hpp"
#include "diagnosis/record_file.hpp"

namespace hetccl {
namespace {

namespace fs = std::filesystem;

constexpr size_t mostDefaultFiles = 256;

/// Anybody could have put something of that name into the temporary folder.
void makePrivateFolder(const fs::path& folder) {
  ::mkdir(folder.c_str(), S_IRWXU);
  struct stat status {};
  if (::lstat(folder.c_str(), &status) != 0) throw systemError("making " + folder.string());
  if (!S_ISDIR(status.st_mode) || status.st_uid != ::geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    throw Error(hetcclSystemError, "{} is not a folder of this user's alone", folder.string());
  }
}

void dropOldRecords(const fs::path& folder) {
  std::error_code vanished;  // Other ranks do the same at the same time.
  std::vector<std::pair<fs::file_time_type, fs::path>> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (!entry.path().filename().string().starts_with("record-")) continue;
    if (const auto time = entry.last_write_time(vanished); !vanished) files.emplace_back(time, entry.path());
  }
  std::ranges::sort(files);
  for (size_t i = 0; i + mostDefaultFiles < files.size(); ++i) fs::remove(files[i].second, vanished);
}

}  // namespace

fs::path recordsFolder(const std::string& setting) {
  return setting.empty() ? fs::temp_directory_path() / fmt::format("hetccl-{}", ::geteuid()) : fs::path(setting);
}

fs::path storeFile(const std::string& setting, const std::string& name, std::string_view text) {
  const fs::path folder = recordsFolder(setting);
  if (setting.empty()) {
    makePrivateFolder(folder);
    dropOldRecords(folder);
  } else {
    fs::create_directories(folder);
  }
  fs::path file = folder / name;
  std::string draft = file.string() + ".XXXXXX";
  const Descriptor made(::mkostemp(draft.data(), O_CLOEXEC));
  const bool written = made && ::write(made.get(), text.data(), text.size()) == std::ssize(text);
  if (written && ::rename(draft.c_str(), file.c_str()) == 0) return file;
  const Error error = systemError("writing " + file.string());
  if (made) ::unlink(draft.c_str());
  throw Error(error);
}

}  // namespace hetccl
