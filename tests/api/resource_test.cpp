#include <atomic>
#include <ctime>
#include <thread>

#include "api/expect.hpp"

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define HETCCL_TEST_SANITIZED
#endif

namespace {
std::atomic<size_t> processAllocations = 0;  // Only a count: it orders nothing.
thread_local size_t threadAllocations = 0;
}  // namespace

#ifndef HETCCL_TEST_SANITIZED
extern "C" void* __libc_malloc(size_t size);

/// Takes the C library's place for the whole process, and so for operator new.
extern "C" __attribute__((visibility("default"))) void* malloc(size_t size) noexcept {
  processAllocations.fetch_add(1, std::memory_order_relaxed);
  ++threadAllocations;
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

TEST(Resources, ARepeatedCallAllocatesNothing) {
#ifdef HETCCL_TEST_SANITIZED
  GTEST_SKIP() << "the sanitizer has its own malloc";
#endif
  for (const char* layout : {"host host", "host/a host/a host/b@far"}) {
    Job(layout).onProcesses([](Communicator& comm) {
      const std::vector<std::byte> input(200 * KiB);
      std::vector<std::byte> output(input.size());
      for (size_t kind = 0; kind < checking::kinds.size(); ++kind) {
        for (const size_t bytes : {size_t{24}, input.size()}) {
          const auto call = checking::callOfSize(checking::Kind(kind), bytes, hetcclFloat32, comm.size());
          const checking::Part part(call, comm.rank(), comm.size());
          const auto repeat = [&] {
            for (int round = 0; round < 100; ++round) {
              comm.check(part.issue(input.data(), output.data(), hetcclSum, comm.get(), nullptr));
            }
          };
          repeat();
          const size_t byThread = threadAllocations;
          const size_t byProcess = processAllocations;
          repeat();
          EXPECT_EQ(threadAllocations - byThread, 0) << call.describe();
          EXPECT_LT(processAllocations - byProcess, 50) << call.describe();  // Heartbeats go on meanwhile.
        }
      }
    });
  }
}

}  // namespace
}  // namespace hetccl::test
