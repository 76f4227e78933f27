#include "base/descriptor.hpp"

#include <gtest/gtest.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

namespace hetccl {
namespace {

int openUnixSocket() { return socket(AF_UNIX, SOCK_STREAM, 0); }

bool isSocket(const Descriptor& descriptor) {
  struct stat status {};
  return fstat(descriptor.get(), &status) == 0 && S_ISSOCK(status.st_mode);
}

TEST(Descriptor, ForkedChildKeepsOnlyTheOrdinaryOnes) {
  const Descriptor ordinary(openUnixSocket());
  const Descriptor withheld = Descriptor::uninherited(openUnixSocket);
  const pid_t child = fork();
  if (child == 0) _exit(isSocket(ordinary) && !isSocket(withheld) ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_TRUE(isSocket(withheld));
}

TEST(Descriptor, SoftLimitIsLiftedOnlyWhenItComesNear) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  if (limit.rlim_max < 1024) GTEST_SKIP() << "the hard limit is too low";
  limit.rlim_cur = 512;
  setrlimit(RLIMIT_NOFILE, &limit);
  std::vector<Descriptor> open;
  while (open.size() < 600) {
    ASSERT_TRUE(open.emplace_back(Descriptor::uninherited(openUnixSocket)));
    getrlimit(RLIMIT_NOFILE, &limit);
    EXPECT_TRUE(open.size() > 256 || limit.rlim_cur == 512);
  }
}

}  // namespace
}  // namespace hetccl
