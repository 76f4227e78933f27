#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "api/expect.hpp"
#include "plugins/mock/mock.hpp"
#include "tools/command.hpp"

namespace hetccl::test {

using namespace std::chrono_literals;
using testing::ContainsRegex;
using testing::Not;

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
inline constexpr bool sanitized = true;
#else
inline constexpr bool sanitized = false;
#endif

/// A job that may have mock devices, and leaves no records unless the settings say where.
inline Job faultyJob(const std::string& layout, Job::Settings settings = {}) {
  settings.insert({{"HETCCL_PLUGIN_PATH", HETCCL_MOCK_FOLDER}, {"HETCCL_RECORDS", "off"}});
  return Job(layout, settings);
}

/// A temporary folder that goes with this object. The ranks that its test starts as processes get the same one.
class ScratchFolder {
public:
  ScratchFolder() {
    if (!owned_) return;
    std::string pattern = std::filesystem::temp_directory_path() / "hetccl-test-XXXXXX";
    setenv(variable, mkdtemp(pattern.data()), 1);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    if (!owned_) return;
    std::error_code ignored;
    std::filesystem::remove_all(path(), ignored);
    unsetenv(variable);
  }

  static std::string path() { return std::getenv(variable); }

private:
  static constexpr const char* variable = "TEST_SCRATCH_FOLDER";
  bool owned_ = std::getenv(variable) == nullptr;
};

/// Whether the condition comes to hold, within a generous time.
inline bool eventually(const std::function<bool()>& condition) {
  const auto limit = std::chrono::steady_clock::now() + 15s;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > limit) return false;
    std::this_thread::sleep_for(10ms);
  }
  return true;
}

inline bool hasFailed(const Communicator& comm) {
  hetcclResult_t error = hetcclSuccess;
  comm.check(hetcclCommGetAsyncError(comm.get(), &error));
  return error != hetcclSuccess;
}

inline std::string recordOf(const Communicator& comm) {
  const char* json = nullptr;
  comm.check(hetcclCommReport(comm.get(), "record", &json));
  return json;
}

}  // namespace hetccl::test
