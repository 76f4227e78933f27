#pragma once

#include <csignal>

#include "base/descriptor.hpp"

namespace hetccl {

/// As a shell gives it: 128 and above for a signal.
int shellStatus(int waitStatus);

/// Like fork, but the child is sent `signal` when its parent ends.
pid_t forkDependent(int signal);

void signalDescendants(int signal);

/// Also reaps them. Gives up on those that cannot die, such as one that hangs in a driver.
void killDescendants();

/// Blocks the signals that concern a launcher, so that it can read them.
class LauncherSignals {
public:
  struct Received {
    int signal;
    bool fromTerminal;  ///< Then the whole process group has it already.
  };

  LauncherSignals();
  ~LauncherSignals() { restore(); }

  void restore() const { ::sigprocmask(SIG_SETMASK, &before_, nullptr); }
  int file() const { return file_.get(); }
  /// Waits for one.
  Received next() const;

private:
  sigset_t before_{};
  Descriptor file_;
};

}  // namespace hetccl
