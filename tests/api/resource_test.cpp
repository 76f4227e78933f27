#include <atomic>
#include <ctime>
#include <thread>

#include "api/expect.hpp"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define HETCCL_TEST_SANITIZED
#endif

namespace {
std::atomic<size_t> allocations = 0;  // Only a count: it orders nothing.
}  // namespace

#ifndef HETCCL_TEST_SANITIZED
extern "C" void* __libc_malloc(size_t size);

/// Takes the C library's place for the whole process, and so for operator new.
extern "C" __attribute__((visibility("default"))) void* malloc(size_t size) noexcept {
  allocations.fetch_add(1, std::memory_order_relaxed);
  return __libc_malloc(size);
}
#endif

namespace hetccl::test {
namespace {

/// The share of one core that this process uses while the function runs.
double loadDuring(const std::function<void()>& function) {
  const auto start = std::chrono::steady_clock::now();
  const std::clock_t used = std::clock();
  function();
  const std::chrono::duration<double> passed = std::chrono::steady_clock::now() - start;
  return static_cast<double>(std::clock() - used) / CLOCKS_PER_SEC / passed.count();
}

void rest() { std::this_thread::sleep_for(std::chrono::milliseconds(500)); }

TEST(Resources, AnIdleCommunicatorUsesNoCpu) {
  Job("host opencl host@far").onProcesses([](Communicator& comm) {
    exerciseLightly(comm);
    sumOver(comm, 1);
    EXPECT_LT(loadDuring(rest), 0.05);
  });
}

TEST(Resources, ALongWaitGivesItsCoreUp) {
  Job("host host host@far").onProcesses([](Communicator& comm) {
    sumOver(comm, 1);
    if (comm.rank() == 0) rest();
    const double load = loadDuring([&] { sumOver(comm, 1); });
    EXPECT_TRUE(comm.rank() == 0 || load < 0.25) << load;
  });
}

/// Heartbeats allocate too, now and then, so this is the least of several attempts.
size_t allocationsOf(const std::function<void()>& function) {
  size_t least = SIZE_MAX;
  for (int attempt = 0; attempt < 20; ++attempt) {
    const size_t before = allocations;
    function();
    least = std::min(least, allocations - before);
  }
  return least;
}

TEST(Resources, ARepeatedCallAllocatesNothing) {
#ifdef HETCCL_TEST_SANITIZED
  GTEST_SKIP() << "the sanitizer has its own malloc";
#endif
  ASSERT_GT(allocationsOf([] { hetcclGroupEnd(); }), 0) << "the message of a refused call should have been counted";
  for (const char* layout : {"host host", "host/a host/a host/b@far"}) {
    Job(layout).onProcesses([](Communicator& comm) {
      const std::vector<std::byte> input(200 * KiB);
      std::vector<std::byte> output(input.size());
      for (size_t kind = 0; kind < checking::kinds.size(); ++kind) {
        for (const size_t bytes : {size_t{24}, input.size()}) {
          const auto call = checking::callOfSize(checking::Kind(kind), bytes, hetcclFloat32, comm.size());
          if (!call.counts.empty()) continue;  // An uneven call copies its list of counts.
          const checking::Part part(call, comm.rank(), comm.size());
          const auto issue = [&] {
            for (int round = 0; round < 4; ++round)
              check(part.issue(input.data(), output.data(), call.op, comm.get(), nullptr));
          };
          EXPECT_EQ(allocationsOf(issue), 0) << call.describe();
        }
      }
    });
  }
}

}  // namespace
}  // namespace hetccl::test
