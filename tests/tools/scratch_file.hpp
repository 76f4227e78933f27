#pragma once

#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>

namespace hetccl::test {

/// A temporary file's name. The file goes with it.
struct ScratchFile {
  explicit ScratchFile(const std::string& name)
      : path(std::filesystem::temp_directory_path() / ("hetccl-" + std::to_string(getpid()) + "-" + name)) {}
  ScratchFile(const std::string& name, const std::string& text) : ScratchFile(name) { std::ofstream(path) << text; }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { unlink(path.c_str()); }

  std::string text() const { return (std::ostringstream() << std::ifstream(path).rdbuf()).str(); }

  /// Of a page of pictures: the JSON that it draws.
  std::string pageData() const {
    const std::string page = text();
    const size_t start = page.find('>', page.find("<script id=\"data\"")) + 1;
    return page.substr(start, page.find("</script>", start) - start);
  }

  std::string path;
};

}  // namespace hetccl::test
