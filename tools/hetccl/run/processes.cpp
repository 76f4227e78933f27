#include "run/processes.hpp"

#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include <filesystem>
#include <map>

#include "base/backoff.hpp"
#include "base/error.hpp"
#include "base/text.hpp"
#include "control/launcher.hpp"

namespace hetccl {

int shellStatus(int waitStatus) {
  return WIFSIGNALED(waitStatus) ? 128 + WTERMSIG(waitStatus) : WEXITSTATUS(waitStatus);
}

void signalDescendants(int signal) {
  std::multimap<pid_t, pid_t> children;
  std::error_code ignored;
  for (const auto& entry : std::filesystem::directory_iterator("/proc", ignored)) {
    const auto process = parseNumber<pid_t>(entry.path().filename().string());
    if (process) children.emplace(control::parentProcess(*process), *process);
  }
  for (std::vector<pid_t> parents{::getpid()}; !parents.empty();) {
    const auto [first, last] = children.equal_range(parents.back());
    parents.pop_back();
    for (auto child = first; child != last; ++child) {
      ::kill(child->second, signal);
      parents.push_back(child->second);
    }
    children.erase(first, last);
  }
}

void killDescendants() {
  for (const auto deadline = Clock::now() + std::chrono::seconds(10); Clock::now() < deadline;) {
    pid_t ended = 0;
    while ((ended = ::waitpid(-1, nullptr, WNOHANG)) > 0) continue;
    if (ended < 0) return;
    signalDescendants(SIGKILL);
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

pid_t forkDependent(int signal) {
  const pid_t parent = ::getpid();
  const pid_t child = ::fork();
  if (child < 0) throw systemError("starting a process");
  if (child == 0 && (::prctl(PR_SET_PDEATHSIG, signal) != 0 || ::getppid() != parent)) ::_exit(1);
  return child;
}

LauncherSignals::LauncherSignals() {
  sigset_t blocked;
  ::sigemptyset(&blocked);
  for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGQUIT, SIGPIPE, SIGUSR1, SIGUSR2}) ::sigaddset(&blocked, signal);
  struct sigaction hangUp {};  // Under nohup it stays ignored.
  if (::sigaction(SIGHUP, nullptr, &hangUp) == 0 && hangUp.sa_handler != SIG_IGN) ::sigaddset(&blocked, SIGHUP);
  std::signal(SIGCHLD, SIG_DFL);
  file_ = Descriptor(::signalfd(-1, &blocked, SFD_CLOEXEC));
  if (!file_) throw systemError("signalfd");
  ::sigprocmask(SIG_BLOCK, &blocked, &before_);
}

LauncherSignals::Received LauncherSignals::next() const {
  signalfd_siginfo info{};
  if (::read(file_.get(), &info, sizeof info) < 0) throw systemError("reading a signal");
  return {static_cast<int>(info.ssi_signo), info.ssi_code == SI_KERNEL && info.ssi_signo != SIGHUP};
}

}  // namespace hetccl
