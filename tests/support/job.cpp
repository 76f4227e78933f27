#include "support/job.hpp"

#include <fmt/format.h>
#include <gtest/gtest.h>
#include <sys/prctl.h>

#include <csignal>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <iterator>
#include <sstream>
#include <thread>

namespace hetccl::test {
namespace {

/// Tells a rank's process which call of its test it serves, its rank, and the bytes of the job's id.
constexpr const char* roleVariable = "TEST_RANK_ROLE";

/// Cuts off and returns what follows the mark.
std::string cutAt(std::string& word, char mark) {
  const size_t place = word.find(mark);
  if (place == std::string::npos) return {};
  std::string rest = word.substr(place + 1);
  word.resize(place);
  return rest;
}

}  // namespace

Job::Job(const std::string& layout, const Settings& settings) : description_(layout) {
  for (const auto& [name, value] : settings) description_ += fmt::format(" {}={}", name, value);
  std::istringstream words(layout);
  for (std::string word; words >> word;) {
    Settings& rank = ranks_.emplace_back(settings);
    if (const auto host = cutAt(word, '@'); !host.empty()) rank["HETCCL_HOSTID"] = host;
    if (const auto cluster = cutAt(word, '/'); !cluster.empty()) rank["HETCCL_CLUSTER"] = cluster;
    rank.insert({{"HETCCL_DEVICE", word}, {"HETCCL_BUFFER_SIZE", "256K"}, {"HETCCL_TIMEOUT", "20"}});
  }
}

Job::Job(int ranks, const Settings& settings)
    : Job(fmt::format("{}", fmt::join(std::vector<std::string>(ranks, "host"), " ")), settings) {}

Communicator Job::join(const hetcclUniqueId& id, int rank) const {
  Config config;
  for (const auto& [name, value] : ranks_[rank]) config.push_back({name.c_str(), value.c_str()});
  return {id, rank, size(), config};
}

void Job::runRank(const hetcclUniqueId& id, int rank, const Body& body) const {
  SCOPED_TRACE(fmt::format("rank {} of {}", rank, description_));
  try {
    Communicator comm = join(id, rank);
    body(comm);
  } catch (const std::exception& error) {
    ADD_FAILURE() << error.what();
  }
}

void Job::onThreads(const Body& body) const {
  const hetcclUniqueId id = uniqueId();
  inParallel(size(), [&](int rank) { runRank(id, rank, body); });
}

void Job::onProcesses(const Body& body) const {
  for (const Finished& rank : tryOnProcesses(body)) EXPECT_EQ(rank.status, 0) << rank.out << rank.err;
}

std::vector<Finished> Job::tryOnProcesses(const Body& body) const {
  static std::map<std::string, int> callsByTest;
  const testing::TestInfo& info = *testing::UnitTest::GetInstance()->current_test_info();
  const std::string test = fmt::format("{}.{}", info.test_suite_name(), info.name());
  const int call = callsByTest[test]++;

  if (const char* role = std::getenv(roleVariable)) {
    std::istringstream numbers(role);
    const auto next = [&] { return *std::istream_iterator<int>(numbers); };
    if (next() != call) return {};
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    const int rank = next();
    hetcclUniqueId id;
    for (char& byte : id.internal) byte = static_cast<char>(next());
    runRank(id, rank, body);
    std::exit(testing::Test::HasFailure());
  }

  const hetcclUniqueId id = uniqueId();
  const std::vector<int> bytes(std::begin(id.internal), std::end(id.internal));
  const std::vector<std::string> command = {std::filesystem::read_symlink("/proc/self/exe"), "--gtest_filter=" + test};
  std::deque<Process> processes;
  for (int rank = 0; rank < size(); ++rank) {
    const std::string role = fmt::format("{}={} {} {}", roleVariable, call, rank, fmt::join(bytes, " "));
    processes.emplace_back(command, std::vector{role});
  }
  std::vector<Finished> finished;
  finished.reserve(processes.size());
  for (Process& process : processes) finished.push_back(process.wait());
  return finished;
}

void inParallel(int threads, const std::function<void(int)>& function) {
  std::vector<std::jthread> running;
  running.reserve(threads);
  for (int index = 0; index < threads; ++index) running.emplace_back(function, index);
}

std::string whyUnavailable(const std::string& device) {
  try {
    Job(device).join(uniqueId(), 0);
    return {};
  } catch (const Exception& error) {
    return error.what();
  }
}

}  // namespace hetccl::test
