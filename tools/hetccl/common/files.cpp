#include "common/files.hpp"

#include <dlfcn.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "base/error.hpp"

namespace hetccl {

std::string jsonText(const nlohmann::ordered_json& data) {
  return data.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + '\n';
}

void writeFile(const std::string& path, const std::string& text) {
  std::ofstream file(path);
  if (!(file << text).flush()) throw systemError("cannot write " + path);
}

void flushResults(std::ostream& out) {
  if (!out.flush()) throw Error(hetcclSystemError, "cannot write the results");
}

std::filesystem::path libraryPath() {
  Dl_info library{};
  if (::dladdr(reinterpret_cast<void*>(&hetcclGetVersion), &library) == 0) {
    throw Error(hetcclSystemError, "cannot tell where libhetccl.so is");
  }
  return std::filesystem::canonical(library.dli_fname);
}

}  // namespace hetccl
