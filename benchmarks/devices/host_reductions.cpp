// host_reductions [SIZE [INSTRUCTION_SET]]: the time to reduce two buffers into a third, over that of copying one.
#include <fmt/core.h>

#include <cstring>
#include <random>

#include "base/mapping.hpp"
#include "base/settings.hpp"
#include "base/types.hpp"
#include "device/host_reduce.hpp"
#include "timing.hpp"

int main(int argc, char** argv) {
  using namespace hetccl;
  const size_t bytes = parseSize(argc > 1 ? argv[1] : "256K");
  const HostKernels* kernels = supportedHostKernels().front();
  for (const HostKernels* each : supportedHostKernels()) {
    if (argc > 2 && std::strcmp(each->name, argv[2]) == 0) kernels = each;
  }
  const Mapping first(bytes), second(bytes), result(bytes);
  std::mt19937 random(1);
  for (const Mapping* input : {&first, &second}) {
    std::ranges::generate(input->bytes(), [&] { return std::byte(0x38 + random() % 8); });  // Normal in every type.
  }
  const std::array<const void*, 2> inputs{first.data(), second.data()};
  void* output = result.data();

  const double copy = microsecondsOf([&] { std::memcpy(output, inputs[0], bytes); });
  fmt::print("{}, {} bytes; memcpy takes {:.2f} us\n{:16}", kernels->name, bytes, copy, "");
  for (const std::string_view op : opNames) fmt::print("{:>10}", op);
  for (int index = 0; index < hetcclNumTypes; ++index) {
    const auto type = static_cast<hetcclDataType_t>(index);
    fmt::print("\n{:16}", dataTypes[type].name);
    for (int op = 0; op <= preMulSum; ++op) {
      const hetcclRedOp_t basic = op < hetcclAvg ? static_cast<hetcclRedOp_t>(op) : hetcclSum;
      const hetcclWork work{.inputs = inputs.data(),
                            .outputs = &output,
                            .inputCount = 2,
                            .outputCount = 1,
                            .count = bytes / sizeOf(type),
                            .type = type,
                            .op = basic,
                            .divisor = op == hetcclAvg ? 3 : 1,
                            .scaledInput = op == preMulSum ? 0 : -1,
                            .scalar = 0x3838383838383838};
      fmt::print("{:10.1f}", microsecondsOf([&] { kernels->reducers[type][basic](work, -1); }) / copy);
    }
  }
  fmt::print("\n");
}
