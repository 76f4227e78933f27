// Times the pack and combine kernels of HETCCL_DEVICE beside its own copy: hidden 7168 in bfloat16, 8 rows a token.
#include <algorithm>
#include <chrono>
#include <numeric>
#include <random>

#include "device/device.hpp"
#include "device/host_reduce.hpp"

int main() try {
  const auto device = hetccl::Device::open(hetccl::Settings::fromEnvironment());
  if (!device->isHost() && device->info().copiesRows == 0) throw std::invalid_argument("the device has no row kernels");
  const auto owned = device->isHost() ? nullptr : device->ownedStream();
  constexpr size_t tokens = 4096;
  constexpr int topK = 8;
  constexpr size_t rowBytes = size_t{7168} * 2;
  constexpr size_t bytes = tokens * rowBytes;

  const auto resident = [&](const auto& values) {
    auto memory = device->allocate(values.size() * sizeof values[0]);
    device->copy(memory.get(), values.data(), values.size() * sizeof values[0], owned.get());
    device->drain(owned.get());
    return memory;
  };
  std::vector<int32_t> places(tokens * topK);
  std::iota(places.begin(), places.end(), 0);
  std::ranges::shuffle(places, std::mt19937(1));
  const auto table = resident(places);
  const auto weights = resident(std::vector<float>(places.size(), 1.0F / topK));
  const auto rows = resident(std::vector<uint16_t>(bytes / 2, 0x3f80));
  const auto scattered = device->allocate(topK * bytes);

  // Counts what is read and what is written.
  const auto speed = [&](size_t traffic, const auto& work) {
    const int repeats = device->isHost() ? 3 : 100;
    work();
    device->drain(owned.get());
    const auto start = std::chrono::steady_clock::now();
    for (int i = 0; i < repeats; ++i) work();
    device->drain(owned.get());
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    return static_cast<double>(traffic) * repeats / elapsed.count() / 1e9;
  };
  const auto fanSpeed = [&](int sums) {
    const hetcclFan fan{rows.get(),
                        scattered.get(),
                        tokens,
                        rowBytes,
                        reinterpret_cast<int32_t*>(table.get()),
                        nullptr,
                        reinterpret_cast<float*>(weights.get()),
                        topK,
                        sums,
                        hetcclBfloat16};
    return speed((topK + 1) * bytes, [&] {
      device->isHost() ? hetccl::fanOnHost(fan)
                       : device->check(device->plugin().fan(device->handle(), &fan, owned.get()), "moving rows");
    });
  };
  const double pack = fanSpeed(0);
  const double combine = fanSpeed(1);
  const size_t half = topK * bytes / 2;
  const double copy =
      speed(2 * half, [&] { device->copy(scattered.get(), scattered.get() + half, half, owned.get()); });
  fmt::print("{}: copy {:.1f} GB/s, pack {:.1f} GB/s ({:.0f}%), combine {:.1f} GB/s ({:.0f}%)\n", device->name(), copy,
             pack, 100 * pack / copy, combine, 100 * combine / copy);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "row_kernels: %s\n", error.what());
  return 1;
}
