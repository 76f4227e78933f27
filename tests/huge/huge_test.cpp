#include <gtest/gtest.h>
#include <unistd.h>

#include "check/pattern.hpp"
#include "support/job.hpp"

namespace hetccl::test {
namespace {

TEST(Huge, AnAllReduceBeyondTwoToThe31Elements) {
  const checking::Call call{.count = (size_t{1} << 31) + 4099, .type = hetcclUint8};
  if (static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE) < 3 * call.count) {
    GTEST_SKIP() << "it needs 6 GiB of memory";
  }
  Job(2, {{"HETCCL_BUFFER_SIZE", "64M"}}).onThreads([&](Communicator& comm) {
    const checking::Part part(call, comm.rank(), comm.size());
    const checking::Pattern pattern(call, comm.size(), 1);
    const Buffer<std::byte> buffer(comm, call.count);
    pattern.writeInput(part, buffer.data());
    comm.check(part.issue(buffer.data(), buffer.data(), call.op, comm.get(), nullptr));
    EXPECT_EQ(pattern.countWrong(part, buffer.data()), 0);
  });
}

}  // namespace
}  // namespace hetccl::test
