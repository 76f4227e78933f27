// Times a paged transfer beside a contiguous one of as many bytes: hetccl run -n 2 -- paged_transfer [BLOCKS]
#include <fmt/core.h>
#include <hetccl/kv.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <hetccl/hetccl.hpp>
#include <numeric>
#include <random>

namespace {

constexpr size_t blockBytes = 32 << 10;
constexpr size_t tokensInBlock = 16;
constexpr int rounds = 5;

template <class Transfer>
double secondsOf(const hetccl::Communicator& comm, Transfer transfer) {
  comm.barrier();
  comm.synchronize();
  const auto start = std::chrono::steady_clock::now();
  transfer();
  comm.barrier();
  comm.synchronize();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

int main(int argc, char** argv) try {
  const auto comm = hetccl::Communicator::fromEnvironment();
  if (comm.size() != 2) throw std::invalid_argument("it takes two ranks");
  const bool sends = comm.rank() == 0;
  std::vector<int64_t> blocks(argc > 1 ? std::stoul(argv[1]) : 16384);
  std::iota(blocks.begin(), blocks.end(), 0);
  std::ranges::shuffle(blocks, std::mt19937(comm.rank()));
  const hetccl::Buffer<uint8_t> cache(comm, blocks.size() * blockBytes);
  const std::vector<uint8_t> filling(blockBytes, 1);
  for (const int64_t block : blocks) comm.copy(filling.data(), cache.data() + block * blockBytes, blockBytes);

  for (const size_t share : {1, 2}) {
    const size_t rowStride = blockBytes / tokensInBlock;
    const size_t bytes = cache.size() / share;
    // With half of the heads, the receiver's blocks are half as large.
    const size_t stride = sends ? rowStride : rowStride / share;
    const hetcclPages_t pages{cache.data(),  blocks.data(), blocks.size(),    tokensInBlock * stride,
                              tokensInBlock, stride,        rowStride / share};
    std::array<double, rounds> whole{};
    std::array<double, rounds> paged{};
    for (int round = 0; round < rounds; ++round) {
      whole[round] =
          secondsOf(comm, [&] { sends ? comm.send(cache.data(), bytes, 1) : comm.recv(cache.data(), bytes, 0); });
      paged[round] = secondsOf(comm, [&] {
        comm.check((sends ? hetcclSendPages : hetcclRecvPages)(&pages, 1 - comm.rank(), comm.get(), nullptr));
      });
    }
    const auto speed = [&](auto& times) {
      std::ranges::sort(times);
      return static_cast<double>(bytes) / times[rounds / 2] / 1e9;
    };
    if (!sends) continue;
    fmt::print("{} blocks, {} heads: paged {:.3f} GB/s, contiguous {:.3f} GB/s, {:.0f}%\n", blocks.size(),
               share == 1 ? "all" : "half of the", speed(paged), speed(whole), 100 * speed(paged) / speed(whole));
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "paged_transfer: %s\n", error.what());
  return 1;
}
