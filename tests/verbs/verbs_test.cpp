// These run only in the guest of lab/softroce.

#include <gmock/gmock.h>
#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "base/text.hpp"
#include "device/host_plugin.hpp"
#include "transport/random_traffic.hpp"

namespace hetccl::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

uint64_t counter(std::string_view end, std::string_view name) {
  return std::stoull(readKernelFile(fmt::format("/sys/class/infiniband/rxe_{}/ports/1/hw_counters/{}", end, name)));
}

void shell(const char* command) { ASSERT_EQ(std::system(command), 0) << command; }

/// Sends `bytes` of rank 0's memory to rank 1's.
void post(World& world, std::byte* from, std::byte* to, size_t bytes) {
  world.link(0, 1).send({from, bytes, call(1, bytes)});
  world.link(1, 0).receive({to, bytes, call(1, bytes)});
}

/// Host memory that claims to be a GPU's. Soft-RoCE takes no dma-buf, but registers it like peer memory.
std::shared_ptr<Device> makeBelieveGpu(bool exports) {
  static const auto plugins = [] {
    std::array<hetcclPlugin, 2> both = {hostPlugin(), hostPlugin()};
    for (hetcclPlugin& plugin : both) {
      plugin.name = "gpu";
      plugin.isHostMemory = [](hetcclDevice*, const void*) { return 0; };
      plugin.open = [](int index, const char* gates, hetcclDevice** device, hetcclDeviceInfo* info) {
        const hetcclStatus status = hostPlugin().open(index, gates, device, info);
        info->hostMemory = 0;
        return status;
      };
    }
    both[1].exportDmaBuf = [](hetcclDevice*, void*, size_t, int* descriptor, uint64_t*) -> hetcclStatus {
      *descriptor = ::dup(STDIN_FILENO);
      return nullptr;
    };
    return both;
  }();
  return std::make_shared<Device>(plugins[exports ? 1 : 0], 0, "auto");
}

TEST(Verbs, StripesOverBothDevicesAndAllQueuePairs) {
  World world({.settings = [](Rank rank, Settings& settings) {
    settings.ibQueuePairs = 3;
    if (rank == 1) settings.ibMtu = 2048;
  }});
  EXPECT_THAT(world.network(0).describePath(1),
              AllOf(HasSubstr("verbs over rxe_a0:1 (RoCE v2, GID 1, MTU 4096) -> rxe_b0:1 (50%)"),
                    HasSubstr("rxe_b1:1 (50%)")));
  const std::array before = {counter("b0", "rcvd_pkts"), counter("b1", "rcvd_pkts")};
  fill(world.slots(0).first(6 * MiB), 1);
  post(world, world.slots(0).data(), world.slots(1).data(), 6 * MiB);
  world.runUntil([&] { return world.link(1, 0).received(1); });
  EXPECT_TRUE(holds(world.slots(1).first(6 * MiB), 1));
  EXPECT_GE(counter("b0", "rcvd_pkts") - before[0], 3 * MiB / 2048);
  EXPECT_GE(counter("b1", "rcvd_pkts") - before[1], 3 * MiB / 2048);
  EXPECT_EQ(world.network(0).counters().verbsBytes, 6 * MiB);
}

TEST(Verbs, ThousandsOfWritesOutrunTheReceiveQueueAndRecover) {
  constexpr size_t pieces = 2000;
  World world;
  fill(world.slots(0).first(pieces * 100), 4);
  for (size_t i = 0; i < pieces; ++i) {
    world.link(0, 1).send({world.slots(0).data() + 100 * i, 100, call(0, 0), true});
  }
  world.link(1, 0).receive({world.slots(1).data(), pieces * 100, call(0, 0), true});
  world.runUntil([&] { return world.link(0, 1).sent(1); });
  world.runFor(std::chrono::milliseconds(300), {0});
  EXPECT_FALSE(world.link(0, 1).sent(pieces));
  world.runUntil([&] { return world.link(1, 0).received(1); });
  EXPECT_TRUE(holds(world.slots(1).first(pieces * 100), 4));
}

TEST(Verbs, RegisteredBuffersAreReachedUntilTheyAreDeregistered) {
  World world;
  std::vector<std::byte> source(MiB);
  std::vector<std::byte> target(MiB);
  EXPECT_FALSE(world.link(1, 0).reaches(target.data(), MiB, true));
  const auto sending = world.network(0).registerBuffer(source);
  auto receiving = world.network(1).registerBuffer(target);
  EXPECT_TRUE(world.link(1, 0).reaches(target.data() + 1, MiB - 1, true));
  EXPECT_FALSE(world.link(1, 0).reaches(target.data() + 1, MiB, true));
  fill(source, 1);
  post(world, source.data(), target.data(), MiB);
  world.runUntil([&] { return world.link(0, 1).sent(1) && world.link(1, 0).received(1); });
  EXPECT_TRUE(holds(target, 1));

  world.link(1, 0).receive({target.data(), MiB, call(2, MiB)});
  world.network(1).progress();
  receiving.reset();
  EXPECT_FALSE(world.link(1, 0).reaches(target.data(), MiB, true));
  fill(source, 2);
  world.link(0, 1).send({source.data(), MiB, call(2, MiB)});
  EXPECT_THAT(world.runIntoError({0}), HasSubstr("remote access error"));
  EXPECT_TRUE(holds(target, 1));
}

TEST(Verbs, DeviceSlotsAreFlushedAndWorkAgainstHostSlots) {
  World world({.device = [](Rank rank) { return makeBelieveGpu(rank == 0); }});
  ASSERT_EQ(world.network(0).deviceSlots().size(), World::slotBytes);
  EXPECT_TRUE(world.link(0, 1).usesDeviceSlots());
  EXPECT_THAT(world.network(0).describePath(1), HasSubstr("slots in device memory"));
  EXPECT_FALSE(world.link(1, 0).usesDeviceSlots());
  EXPECT_THAT(world.network(1).describePath(0), HasSubstr("slots in host memory: gpu:0 does not expose its memory"));
  exchangeAtRandom(world, world.network(0).deviceSlots().first(4 * MiB), world.slots(1).first(4 * MiB), 1);

  // The flush goes from a port to itself, so it counts as received without having crossed the wire.
  const auto surplus = [] {
    const auto received = static_cast<int64_t>(counter("a0", "rcvd_pkts"));
    return received - static_cast<int64_t>(counter("b0", "sent_pkts"));
  };
  const int64_t before = surplus();
  const Device::Memory buffer = world.device(0).allocate(MiB);
  const auto registration = world.network(0).registerBuffer({buffer.get(), MiB});
  world.link(1, 0).send({world.slots(1).data(), MiB, call(1, MiB)});
  const uint64_t ticket = world.link(0, 1).receive({buffer.get(), MiB, call(1, MiB)});
  world.runUntil([&] { return world.link(0, 1).received(ticket); });
  EXPECT_TRUE(std::equal(buffer.get(), buffer.get() + MiB, world.slots(1).data()));
  world.runUntil([&] { return surplus() > before; });  // A packet that is still on the wire hides one of them.
}

TEST(Verbs, SettingsThatCannotBeHonouredFailAtCreation) {
  const auto create = [] { World({.settings = [](Rank, Settings& settings) { settings.ibGidIndex = 99; }}); };
  EXPECT_THAT(create, ThrowsMessage<Error>(HasSubstr("HETCCL_IB_GID_INDEX is 99, but rxe_")));
}

TEST(Verbs, ALowLockedMemoryLimitIsNamed) {
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, 2> capabilities{};
  ASSERT_EQ(::syscall(SYS_capget, &header, capabilities.data()), 0);
  const auto limitTo = [&](rlim_t bytes) {
    auto reduced = capabilities;
    if (bytes != RLIM_INFINITY) reduced[0].effective &= ~CAP_TO_MASK(CAP_IPC_LOCK);  // Root is exempt otherwise.
    const rlimit limit{bytes, RLIM_INFINITY};
    ASSERT_EQ(::syscall(SYS_capset, &header, reduced.data()), 0);
    ASSERT_EQ(::setrlimit(RLIMIT_MEMLOCK, &limit), 0);
  };
  const auto named = HasSubstr("the locked-memory limit is 1024 KiB: raise it with ulimit -l");
  limitTo(MiB);
  EXPECT_THAT(World().network(0).describePath(1), AllOf(HasSubstr("tcp over"), named));
  const auto create = [] { World({.settings = [](Rank, Settings& settings) { settings.transports.tcp = false; }}); };
  EXPECT_THAT(create, ThrowsMessage<Error>(named));
  limitTo(RLIM_INFINITY);
}

TEST(Verbs, LostPacketsChangeNothing) {
  shell("lose 1");
  const uint64_t before = counter("b0", "out_of_seq_request") + counter("b1", "out_of_seq_request");
  World world;
  exchangeAtRandom(world, world.slots(0).first(2 * MiB), world.slots(1).first(2 * MiB), 1);
  EXPECT_GT(counter("b0", "out_of_seq_request") + counter("b1", "out_of_seq_request"), before);
  shell("lose 0");
}

TEST(Verbs, ADeadPortIsNamed) {
  World world;
  world.greet(0, 1);
  world.link(1, 0).receive({world.slots(1).data(), MiB, call(1, MiB)});
  world.runFor(std::chrono::milliseconds(200));
  shell("ip link set a1 down");
  world.link(0, 1).send({world.slots(0).data(), MiB, call(1, MiB)});
  EXPECT_THAT(world.runIntoError({0}), AllOf(HasSubstr("lost rank 1"), HasSubstr("port rxe_a1:1 is not active")));
  shell("ip link set a1 up && ip route add 198.51.100.2 dev a1 table 12");
}

/// Over all tests that ran before it.
TEST(Verbs, NoReceiverWasEverNotReady) {
  for (const char* end : {"a0", "a1", "b0", "b1"}) {
    EXPECT_GT(counter(end, "sent_pkts"), 0);
    EXPECT_EQ(counter(end, "send_rnr_err") + counter(end, "rcvd_rnr_err"), 0) << end;
  }
}

}  // namespace
}  // namespace hetccl::test
