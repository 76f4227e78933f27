#pragma once

#include <deque>
#include <future>
#include <random>
#include <vector>

#include "base/mapping.hpp"
#include "device/device.hpp"

namespace hetccl::conformance {

using Bytes = std::vector<std::byte>;
using Lane = std::vector<hetcclCommand>;

/// What a check throws if the device does not offer what it is about.
struct Skip {
  std::string reason;
};

void skipUnless(bool offered, std::string_view reason);
void expect(bool holds, std::string_view otherwise);

/// What a check works with: a stream, flags, memory and seeded data. It all lasts until the check has ended.
class Bench {
public:
  explicit Bench(Device& device);

  Device& device() const { return device_; }
  hetcclStream_t stream() const { return stream_.get(); }

  Bytes randomBytes(size_t bytes);
  std::byte* onDevice(const Bytes& content);
  std::byte* pinned(const Bytes& content);
  uint32_t* flag(uint32_t value);
  /// Waits for the stream, and then fetches device or host memory.
  Bytes read(const void* memory, size_t bytes);

  /// `work`, with these operands.
  hetcclWork withOperands(hetcclWork work, std::vector<const void*> inputs, std::vector<void*> outputs);
  hetcclCommand copy(void* to, const void* from, size_t bytes, uint32_t* await = nullptr, uint32_t* lower = nullptr);

  /// Launches on the stream. Where that would block, another thread does it.
  void launch(std::vector<Lane> lanes);
  void awaitLowering(uint32_t* flag);
  void synchronize();
  /// Lets the device get as far as it can, or at least some way.
  static void linger();

private:
  Device& device_;
  std::mt19937_64 random_{1};
  std::deque<Mapping> mappings_;
  std::vector<Device::Memory> memory_;
  std::span<uint32_t> flags_;
  size_t flagsTaken_ = 0;
  std::deque<std::vector<const void*>> inputs_;
  std::deque<std::vector<void*>> outputs_;
  Device::Stream stream_;
  std::future<void> launching_;
};

struct Check {
  std::string_view name;
  void (*run)(Bench& bench);
};

std::vector<Check> memoryChecks();
std::vector<Check> programChecks();
std::vector<Check> reductionChecks();
std::vector<Check> rowChecks();
std::vector<Check> nativeChecks();

}  // namespace hetccl::conformance
