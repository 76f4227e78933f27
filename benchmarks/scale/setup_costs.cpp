// What it costs to make a communicator of many processes and run its first AllReduce, on one host and on as many
// labelled hosts. The time runs from starting the first process until the last has its checked sum. The bytes
// received are the ranks' mean, and the other figures their largest. All traffic stays on loopback, and each process
// may have 1,024 descriptors.
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <bit>
#include <chrono>
#include <csignal>
#include <hetccl/hetccl.hpp>
#include <span>

#include "usage.hpp"

namespace {

constexpr int mostRanks = 512;

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

struct Outcome {
  double summed = 0;
  Usage usage;
};

/// In memory that the ranks share.
struct Trial {
  hetcclUniqueId id;
  int ranks;
  size_t count;
  bool labelled;
  pthread_barrier_t barrier;
  std::array<Outcome, mostRanks> outcomes;
};

Trial& mapTrial(int file) {
  void* memory = ::mmap(nullptr, sizeof(Trial), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  return *static_cast<Trial*>(memory);
}

void runRank(Trial& trial, int rank) {
  const std::string host = trial.labelled ? fmt::format("node{}", rank) : "";
  const hetccl::Communicator comm(trial.id, rank, trial.ranks,
                                  {{"HETCCL_DEVICE", "host"}, {"HETCCL_HOSTID", host.c_str()}});
  std::vector<int32_t> values(trial.count, rank);
  comm.allReduce(values.data(), values.data(), values.size());
  if (std::ranges::count(values, trial.ranks * (trial.ranks - 1) / 2) != std::ssize(values)) {
    throw std::runtime_error("a wrong sum");
  }
  trial.outcomes[rank].summed = now();
  // Looking takes time from ranks that are still at work, and leaving closes their sockets.
  ::pthread_barrier_wait(&trial.barrier);
  trial.outcomes[rank].usage = Usage::ofThisProcess();
  ::pthread_barrier_wait(&trial.barrier);
}

/// This program again, with the trial as its standard input.
void startRank(int trialFile, int rank) {
  const std::string number = std::to_string(rank);
  const pid_t process = ::fork();
  if (process < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (process > 0) return;
  const rlimit usual{1024, 1024};
  ::setrlimit(RLIMIT_NOFILE, &usual);
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  ::dup2(trialFile, STDIN_FILENO);
  ::execl("/proc/self/exe", "setup-costs", "--rank", number.c_str(), nullptr);
  ::_exit(127);
}

Usage measure(int trialFile, Trial& trial) {
  pthread_barrierattr_t shared;
  ::pthread_barrierattr_init(&shared);
  ::pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED);
  ::pthread_barrier_init(&trial.barrier, &shared, trial.ranks);
  const double start = now();
  trial.id = hetccl::uniqueId();
  for (int rank = 0; rank < trial.ranks; ++rank) startRank(trialFile, rank);
  for (int status = 0; ::wait(&status) > 0;) {
    if (status != 0) throw std::runtime_error("a rank failed");
  }
  const double ended = now();

  Outcome most;
  long receivedBytes = 0;
  for (const Outcome& outcome : std::span(trial.outcomes).first(trial.ranks)) {
    most.summed = std::max(most.summed, outcome.summed);
    most.usage.raiseTo(outcome.usage);
    receivedBytes += outcome.usage.receivedBytes;
  }
  most.usage.receivedBytes = receivedBytes / trial.ranks;
  const Usage& usage = most.usage;
  fmt::print("{:>6}{:>6}{:>9.2f}{:>9.2f}{:>8}{:>12}{:>8}{:>13.1f}{:>13}{:>11}{:>15}\n", trial.ranks,
             trial.labelled ? trial.ranks : 1, most.summed - start, ended - most.summed, usage.sockets,
             usage.descriptors, usage.threads, static_cast<double>(usage.receivedBytes) / 1024, usage.residentKiB,
             usage.mappedKiB / 1024, usage.pageTableKiB);
  std::fflush(stdout);
  return usage;
}

/// A small AllReduce needs a tree's worth of sockets, and a rank needs a short record of every other.
void checkGrowth(const Usage& usage, int ranks) {
  const auto require = [](std::string_view what, long value, long most) {
    if (value > most) throw std::runtime_error(fmt::format("a rank has {} {}, not at most {}", value, what, most));
  };
  require("sockets", usage.sockets, 12 + 4 * static_cast<long>(std::bit_width(static_cast<unsigned>(ranks))));
  require("descriptors that are no sockets", usage.descriptors - usage.sockets, 12);
  require("threads", usage.threads, 3);
  require("bytes received", usage.receivedBytes, 2048 + 200L * ranks);
}

}  // namespace

int main(int argc, char** argv) try {
  std::vector<int> sizes{16, 64, 256};
  size_t bytes = 8;
  bool check = false;
  int rank = -1;
  CLI::App app("Measures what making a communicator costs.");
  app.add_option("ranks", sizes, "Default: 16 64 256")->check(CLI::Range(2, mostRanks));
  auto* size = app.add_option("--bytes", bytes, "Of the AllReduce. Default: 8")
                   ->transform(CLI::AsSizeValue(false))
                   ->check(CLI::Range(4, 16 << 20));
  app.add_flag("--check", check, "Fail if a count is larger than the algorithms need")->excludes(size);
  app.add_option("--rank", rank)->group("");
  CLI11_PARSE(app, argc, argv);
  if (rank >= 0) {
    runRank(mapTrial(STDIN_FILENO), rank);
    return 0;
  }

  ::setenv("HETCCL_IFNAME", "lo", 1);
  const int file = ::memfd_create("trial", MFD_CLOEXEC);
  if (::ftruncate(file, sizeof(Trial)) != 0) throw std::system_error(errno, std::generic_category(), "memfd");
  Trial& trial = mapTrial(file);
  fmt::print(
      " ranks hosts  seconds  to exit sockets descriptors threads received KiB resident KiB mapped MiB page-table "
      "KiB\n");
  for (const bool labelled : {false, true}) {
    for (const int ranks : sizes) {
      trial = {.ranks = ranks, .count = bytes / sizeof(int32_t), .labelled = labelled};
      const Usage usage = measure(file, trial);
      if (check) checkGrowth(usage, ranks);
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
