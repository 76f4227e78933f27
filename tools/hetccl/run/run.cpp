// The launcher forks a supervisor, which starts the ranks and adopts their orphans. Each of the two ends the job when
// the other is killed. All stay in the launcher's process group, so a terminal treats them as one command.
#include "run/run.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <optional>

#include "base/backoff.hpp"
#include "base/error.hpp"
#include "run/output.hpp"
#include "run/processes.hpp"
#include "run/setup.hpp"

namespace hetccl {
namespace {

/// How long the ranks have to report another's failure and end by themselves, and then again to obey SIGTERM.
constexpr std::chrono::seconds rankGrace{2};

class Supervisor {
public:
  Supervisor(const RunOptions& options, const LauncherSignals& signals) : options_(options), signals_(signals) {
    ::getrlimit(RLIMIT_NOFILE, &fileLimit_);
    const rlimit lifted{fileLimit_.rlim_max, fileLimit_.rlim_max};
    ::setrlimit(RLIMIT_NOFILE, &lifted);
    ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  }

  int run(const JobSetup& job) {
    for (int rank = 0; rank < options_.ranks; ++rank) start(rank, job.ranks[rank]);
    while (!running_.empty() && !(terminated_ && Clock::now() >= *deadline_)) {
      if (deadline_ && Clock::now() >= *deadline_) terminate();
      serve();
    }
    killDescendants();
    for (LabelledOutput& output : outputs_) output.finish();
    if (!cause_.empty()) std::fprintf(stderr, "hetccl run: %s\n", cause_.c_str());
    return status_;
  }

private:
  void start(int rank, const RankSetup& setup) {
    std::array<Descriptor, 2> streams;
    if (options_.label) streams = {labelled(rank, STDOUT_FILENO), labelled(rank, STDERR_FILENO)};
    if (const pid_t process = forkDependent(SIGKILL)) {
      running_[process] = rank;
      return;
    }
    if (rank > 0) ::dup2(Descriptor(::open("/dev/null", O_RDONLY)).get(), STDIN_FILENO);
    if (options_.label) {
      ::dup2(streams[0].get(), STDOUT_FILENO);
      ::dup2(streams[1].get(), STDERR_FILENO);
    }
    become(setup);
  }

  /// The end that the rank writes to.
  Descriptor labelled(int rank, int target) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0) throw systemError("making a pipe");
    ::fcntl(ends[0], F_SETFL, O_NONBLOCK);
    outputs_.emplace_back(Descriptor(ends[0]), target, fmt::format("[{}] ", rank));
    return Descriptor(ends[1]);
  }

  [[noreturn]] void become(const RankSetup& setup) const {
    std::array<cpu_set_t, 8> mask{};
    for (const size_t core : setup.cores) CPU_SET_S(core, sizeof mask, mask.data());
    if (!setup.cores.empty()) ::sched_setaffinity(0, sizeof mask, mask.data());
    for (const auto& [name, value] : setup.environment) ::setenv(name.c_str(), value.c_str(), 1);
    ::setrlimit(RLIMIT_NOFILE, &fileLimit_);
    signals_.restore();
    std::vector<char*> arguments;
    for (const std::string& word : options_.command) arguments.push_back(const_cast<char*>(word.c_str()));
    arguments.push_back(nullptr);
    ::execvp(arguments[0], arguments.data());
    const int status = errno == ENOENT ? 127 : 126;
    std::fprintf(stderr, "cannot start %s\n", systemError(arguments[0]).what());
    ::_exit(status);
  }

  void serve() {
    std::vector<pollfd> watched;
    for (const LabelledOutput& output : outputs_) watched.push_back({output.source(), POLLIN, 0});
    watched.push_back({signals_.file(), POLLIN, 0});
    ::poll(watched.data(), watched.size(), deadline_ ? 50 : -1);
    if (watched.back().revents) handle(signals_.next());
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (watched[i].revents) outputs_[i].relay();
    }
  }

  void handle(LauncherSignals::Received received) {
    const int signal = received.signal;
    if (signal == SIGCHLD) return reap();
    if (signal == SIGUSR1 || signal == SIGUSR2) {
      for (const auto& [process, rank] : running_) ::kill(process, signal);
      return;
    }
    if (std::exchange(interrupted_, true)) return;
    if (status_ == 0) status_ = 128 + signal;
    deadline_ = Clock::now() + rankGrace;
    if (signal != SIGINT) return terminate();
    if (!received.fromTerminal) signalDescendants(SIGINT);
  }

  void reap() {
    int status = 0;
    for (pid_t process = 0; (process = ::waitpid(-1, &status, WNOHANG)) > 0;) {
      const auto rank = running_.extract(process);
      if (!rank || status == 0 || interrupted_ || terminated_) continue;
      // A dying rank's sockets close first, so a rank that fails because of that may be quicker to end.
      const bool crashed = WIFSIGNALED(status) && WTERMSIG(status) != SIGABRT;
      if (status_ != 0 && (crashed_ || !crashed)) continue;
      crashed_ = crashed;
      status_ = shellStatus(status);
      cause_ = WIFSIGNALED(status) ? fmt::format("rank {} was killed by signal {} ({})", rank.mapped(),
                                                 WTERMSIG(status), ::strsignal(WTERMSIG(status)))
                                   : fmt::format("rank {} exited with status {}", rank.mapped(), status_);
      if (!deadline_) deadline_ = Clock::now() + rankGrace;
    }
  }

  void terminate() {
    signalDescendants(SIGTERM);
    terminated_ = true;
    deadline_ = Clock::now() + rankGrace;
  }

  const RunOptions& options_;
  const LauncherSignals& signals_;
  rlimit fileLimit_{};
  std::map<pid_t, int> running_;
  std::vector<LabelledOutput> outputs_;
  int status_ = 0;
  std::string cause_;
  bool crashed_ = false;
  bool interrupted_ = false;
  bool terminated_ = false;
  std::optional<Clock::time_point> deadline_;  ///< For SIGTERM, or after that for SIGKILL.
};

int supervise(const RunOptions& options, const JobSetup& job, const LauncherSignals& signals) try {
  return Supervisor(options, signals).run(job);
} catch (const std::exception& error) {
  killDescendants();
  std::fprintf(stderr, "hetccl run: %s\n", error.what());
  return 1;
}

}  // namespace

int runRanks(const RunOptions& options) {
  const JobSetup job = setUpJob(options);
  const LauncherSignals signals;
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  std::fflush(nullptr);
  const pid_t supervisor = forkDependent(SIGTERM);
  if (supervisor == 0) ::_exit(supervise(options, job, signals));
  int status = 0;
  while (::waitpid(supervisor, &status, WNOHANG) == 0) {
    const auto [signal, fromTerminal] = signals.next();
    if (signal != SIGCHLD && !fromTerminal) ::kill(supervisor, signal);
  }
  if (WIFSIGNALED(status)) killDescendants();
  return shellStatus(status);
}

}  // namespace hetccl
