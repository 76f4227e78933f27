// How long after a fault the last of the other ranks has its error, and how long abort and destroy take.
//
//   build/bin/fault-times [DEVICE]
//
// Four processes, on shared memory and then on TCP. Each figure is the worst of five jobs.
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <csignal>
#include <hetccl/hetccl.hpp>
#include <thread>

namespace {

using namespace std::chrono_literals;
using hetccl::Communicator;

constexpr int ranks = 4;
constexpr int victim = 1;
constexpr int jobs = 5;

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

/// In memory that the ranks share. They order nothing but themselves.
struct Times {
  std::atomic<int> ready;
  std::atomic<double> start;
  std::array<std::atomic<double>, ranks> ends;
};

void sum(const Communicator& comm, size_t count = 1000) {
  std::vector<float> values(count);
  comm.allReduce(values.data(), values.data(), count);
  comm.synchronize();
}

void sumUntilError(const Communicator& comm, size_t count = 1000) {
  try {
    for (;;) sum(comm, count);
  } catch (const hetccl::Exception&) {
    return;
  }
}

struct Situation {
  const char* name;
  double target;  ///< Seconds.
  void (*victim)(Communicator&);
  void (*others)(Communicator&) = [](Communicator& comm) { sumUntilError(comm); };
};

void forkALoaderAndDie(Communicator&) {
  if (fork() != 0) raise(SIGKILL);
  std::this_thread::sleep_for(2s);
  _exit(0);
}

void abortPendingCall(Communicator& comm) {
  std::vector<float> values(1000);
  const hetccl::Stream stream(comm);
  // It fails if another rank's abort was quicker.
  hetcclAllReduce(values.data(), values.data(), values.size(), hetcclFloat32, hetcclSum, comm.get(), stream.get());
  comm.abort();
}

void destroyAfterError(Communicator& comm) {
  comm.revoke();
  const Communicator gone = std::move(comm);
}

void stop(Communicator&) { raise(SIGSTOP); }

const std::array situations = {
    Situation{"another count", 5, [](Communicator& comm) { sumUntilError(comm, 999); }},
    Situation{"killed", 1, [](Communicator&) { raise(SIGKILL); }},
    Situation{"killed, its child lives", 1, forkALoaderAndDie},
    Situation{"exits with status 0", 1, [](Communicator&) { std::exit(0); }},
    Situation{"abort, a peer is stopped", 1, stop, abortPendingCall},
    Situation{"destroy after an error", 1, stop, destroyAfterError},
};

[[noreturn]] void runRank(const Situation& situation, const hetcclUniqueId& id, int rank, const hetccl::Config& config,
                          Times& times) {
  alarm(60);
  Communicator comm(id, rank, ranks, config);
  sum(comm);
  for (++times.ready; times.ready < ranks;) std::this_thread::sleep_for(1ms);
  if (rank == victim) {
    times.start = now();
    situation.victim(comm);
  } else {
    while (times.start == 0) std::this_thread::sleep_for(100us);
    situation.others(comm);
    times.ends[rank] = now();
  }
  std::exit(0);
}

double measure(const Situation& situation, const hetccl::Config& config) {
  auto* times = new (mmap(nullptr, sizeof(Times), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) Times{};
  const hetcclUniqueId id = hetccl::uniqueId();
  std::array<pid_t, ranks> processes{};
  for (int rank = 0; rank < ranks; ++rank) {
    if ((processes[rank] = fork()) == 0) runRank(situation, id, rank, config, *times);
  }
  double worst = 0;
  bool well = true;
  for (int rank = 0; rank < ranks; ++rank) {
    if (rank == victim) continue;
    int status = -1;
    waitpid(processes[rank], &status, 0);
    well &= status == 0;
    worst = std::max(worst, times->ends[rank] - times->start);
  }
  kill(processes[victim], SIGKILL);
  waitpid(processes[victim], nullptr, 0);
  munmap(times, sizeof(Times));
  if (!well) throw std::runtime_error(fmt::format("{}: a rank crashed or hung", situation.name));
  return worst;
}

}  // namespace

int main(int argc, char** argv) try {
  std::setvbuf(stdout, nullptr, _IONBF, 0);  // The ranks would inherit what is buffered.
  fmt::print("{:<28}{:>10}{:>10}{:>10}\n", "seconds", "target", "shm", "tcp");
  for (const Situation& situation : situations) {
    fmt::print("{:<28}{:>10}", situation.name, situation.target);
    for (const char* transport : {"shm", "tcp"}) {
      const hetccl::Config config = {
          {"HETCCL_DEVICE", argc > 1 ? argv[1] : "host"}, {"HETCCL_TRANSPORT", transport}, {"HETCCL_LOG", "off"}};
      double worst = 0;
      for (int job = 0; job < jobs; ++job) worst = std::max(worst, measure(situation, config));
      fmt::print("{:>10.3f}", worst);
    }
    fmt::print("\n");
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
