#pragma once

#include <sys/types.h>

#include <cstdio>
#include <memory>
#include <string>
#include <vector>

namespace hetccl::test {

struct Finished {
  int status = 0;  ///< As a shell gives it: 128 and above for a signal.
  std::string out;
  std::string err;
};

/// A running program whose output is kept. It is killed unless it was waited for.
class Process {
public:
  /// `environment` holds NAME=VALUE, on top of this process's.
  explicit Process(const std::vector<std::string>& command, const std::vector<std::string>& environment = {});
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;
  ~Process();

  Finished wait();

private:
  using File = std::unique_ptr<std::FILE, int (*)(std::FILE*)>;

  File out_{std::tmpfile(), std::fclose};
  File err_{std::tmpfile(), std::fclose};
  pid_t id_ = 0;
};

inline Finished runProgram(const std::vector<std::string>& command, const std::vector<std::string>& environment = {}) {
  return Process(command, environment).wait();
}

}  // namespace hetccl::test
