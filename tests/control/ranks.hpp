#pragma once

#include <sys/mman.h>
#include <sys/wait.h>

#include <atomic>
#include <csignal>
#include <functional>
#include <numeric>
#include <thread>

#include "base/backoff.hpp"
#include "base/expect.hpp"
#include "control/control.hpp"
#include "control/invitation.hpp"

namespace hetccl::test {

using namespace std::chrono_literals;

inline Settings onLoopback() {
  setLogLevel(LogLevel::off);
  return {.timeout = 60s, .interfaces = {"lo"}};
}

/// Whether it comes true before a generous deadline.
inline bool eventually(const std::function<bool()>& condition) {
  for (const auto deadline = Clock::now() + 30s; Clock::now() < deadline; std::this_thread::sleep_for(1ms)) {
    if (condition()) return true;
  }
  return false;
}

struct Member {
  Member(const hetcclUniqueId& id, Rank rank, int size, const Settings& settings = onLoopback())
      : control(id, rank, size, "cuda:7", settings, failure) {}
  explicit Member(const Settings& settings = onLoopback()) : Member(launchFromEnvironment(settings), settings) {}
  Member(const Launch& launch, const Settings& settings) : Member(launch.id, launch.rank, launch.size, settings) {}
  Member(Member& parent, const std::vector<Rank>& members, const Settings& settings = onLoopback())
      : control(parent.control, members, settings, failure) {}

  std::string awaitError() const {
    return eventually([&] { return failure.happened(); }) ? failure.error().what() : "(no error came)";
  }

  void expectGatherWorks() {
    const auto gathered = control.allGather(std::string(control.rank(), 'x'));
    ASSERT_EQ(std::ssize(gathered), control.size());
    for (Rank rank = 0; rank < control.size(); ++rank) EXPECT_EQ(gathered[rank], std::string(rank, 'x'));
  }

  Failure failure;
  Control control;
};

inline void runCaught(const std::function<void(Rank)>& body, Rank rank) {
  try {
    body(rank);
  } catch (const std::exception& error) {
    ADD_FAILURE() << "rank " << rank << " threw: " << error.what();
  }
}

inline void inThreads(int count, const std::function<void(Rank)>& body) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (Rank rank = 0; rank < count; ++rank) threads.emplace_back([&, rank] { runCaught(body, rank); });
}

using Team = std::vector<std::unique_ptr<Member>>;

inline Team makeTeam(int size, const Settings& settings = onLoopback()) {
  const hetcclUniqueId id = makeUniqueId(settings);
  Team team(size);
  inThreads(size, [&](Rank rank) { team[rank] = std::make_unique<Member>(id, rank, size, settings); });
  return team;
}

/// Forks ranks with RANK and WORLD_SIZE. Each must end with status 0 and no failed expectation, except the victim,
/// which is killed at the end if it is still there.
inline void inProcesses(int count, const std::function<void(Rank)>& body, Rank victim = -1) {
  std::vector<pid_t> processes;
  std::fflush(nullptr);
  for (Rank rank = 0; rank < count; ++rank) {
    if (processes.emplace_back(fork()) != 0) continue;
    setenv("RANK", std::to_string(rank).c_str(), 1);
    setenv("WORLD_SIZE", std::to_string(count).c_str(), 1);
    runCaught(body, rank);
    std::fflush(nullptr);
    _exit(testing::Test::HasFailure() ? 1 : 0);
  }
  for (Rank rank = 0; rank < count; ++rank) {
    if (rank == victim) continue;
    int status = -1;
    waitpid(processes[rank], &status, 0);
    EXPECT_EQ(status, 0) << "rank " << rank;
  }
  if (victim < 0) return;
  kill(processes[victim], SIGKILL);
  waitpid(processes[victim], nullptr, 0);
}

/// A count that forked ranks share.
class SharedCount {
public:
  SharedCount() = default;
  SharedCount(const SharedCount&) = delete;
  SharedCount& operator=(const SharedCount&) = delete;
  ~SharedCount() { munmap(count_, sizeof *count_); }

  void add() const { ++*count_; }
  bool reaches(int value) const {
    return eventually([&] { return *count_ >= value; });
  }
  void barrier(int ranks) const {
    add();
    EXPECT_TRUE(reaches(ranks));
  }

private:
  std::atomic<int>* count_ = static_cast<std::atomic<int>*>(
      mmap(nullptr, sizeof *count_, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
};

/// What a shell command prints, and a last line if it fails.
inline std::string outputOf(const std::string& command) {
  std::FILE* pipe = popen(("(" + command + ") 2>&1").c_str(), "r");
  std::string output;
  for (int c = 0; (c = std::fgetc(pipe)) != EOF;) output += static_cast<char>(c);
  return pclose(pipe) == 0 ? output : output + "(failed)\n";
}

}  // namespace hetccl::test
