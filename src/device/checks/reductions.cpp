#include <algorithm>
#include <cstring>

#include "device/checks/bench.hpp"
#include "device/host_reduce.hpp"

namespace hetccl::conformance {
namespace {

/// A reduction whose operands are given as places in an arena, so that the host can repeat it on its own copy.
struct Trial {
  hetcclWork work;
  std::vector<int> inputs;
  std::vector<int> outputs;
  size_t misalignment = 0;  ///< In bytes, for place 0; each further place adds as much again.
  bool scalarOnDevice = false;
};

constexpr int arenaPlaces = 4;  ///< The even ones lie in device memory, the odd ones in pinned memory.
constexpr size_t guardBytes = 64;

/// The host writes one NaN for all, so a pass through it leaves only the differences that count.
void canonicalizeNans(std::byte* values, hetcclDataType_t type, size_t count) {
  const size_t size = sizeOf(type);
  Bytes passed(count * size);
  const void* input = values;
  void* output = passed.data();
  hostReducer(type, hetcclSum)({&input, &output, 1, 1, count, type, hetcclSum, 1, -1}, -1);
  for (size_t at = 0; at < passed.size(); at += size) {
    // The same pass turns e5m2's infinities, which no result may hold, into the greatest number.
    const bool infinity = type == hetcclFloat8e5m2 && (values[at] & std::byte{0x7f}) == std::byte{0x7c};
    if (!infinity) std::copy_n(&passed[at], size, values + at);
  }
}

class Arena {
public:
  Arena(Bench& bench, size_t bytes) : bench_(bench), bytes_(bytes + guardBytes) {
    for (int place = 0; place < arenaPlaces; ++place) {
      initial_[place] = bench.randomBytes(bytes_);
      memory_[place] = place % 2 ? bench.pinned(initial_[place]) : bench.onDevice(initial_[place]);
    }
    scalar_ = bench.onDevice(Bytes(sizeof(uint64_t)));
  }

  Bytes& initial(int place) { return initial_[place]; }

  void compare(const Trial& trial) {
    for (int place = 0; place < arenaPlaces; ++place)
      bench_.device().copy(memory_[place], initial_[place].data(), bytes_, bench_.stream());
    hetcclWork onDevice = bind(trial, [&](int place) { return memory_[place]; });
    if (trial.scalarOnDevice) {
      bench_.device().copy(scalar_, &trial.work.scalar, sizeof(uint64_t), bench_.stream());
      onDevice.scalar = 0;
      onDevice.deviceScalar = scalar_;
    }
    bench_.launch({{{.kind = hetcclCommandReduce, .work = onDevice}}});

    auto expected = initial_;
    const hetcclWork& work = trial.work;
    hostReducer(work.type, work.op)(bind(trial, [&](int place) { return expected[place].data(); }), -1);
    for (int place = 0; place < arenaPlaces; ++place) {
      Bytes found = bench_.read(memory_[place], bytes_);
      if (found == expected[place]) continue;
      if (std::ranges::count(trial.outputs, place) > 0)
        canonicalizeNans(found.data() + offset(trial, place), work.type, work.count);
      const auto [got, wanted] = std::ranges::mismatch(found, expected[place]);
      if (got == found.end()) continue;
      throw Error(hetcclInternalError,
                  "{} of {} x {} {}, divisor {}, scaled input {}: byte {} of buffer {} is {:#04x}, not {:#04x}",
                  opNames[work.op], trial.inputs.size(), work.count, dataTypes[work.type].name, work.divisor,
                  work.scaledInput, got - found.begin(), place, std::to_integer<int>(*got),
                  std::to_integer<int>(*wanted));
    }
  }

private:
  static size_t offset(const Trial& trial, int place) { return trial.misalignment * (place + 1); }

  template <class Base>
  hetcclWork bind(const Trial& trial, Base base) {
    const auto address = [&](int place) { return base(place) + offset(trial, place); };
    std::vector<const void*> inputs(trial.inputs.size());
    std::vector<void*> outputs(trial.outputs.size());
    std::ranges::transform(trial.inputs, inputs.begin(), address);
    std::ranges::transform(trial.outputs, outputs.begin(), address);
    return bench_.withOperands(trial.work, std::move(inputs), std::move(outputs));
  }

  Bench& bench_;
  size_t bytes_;
  std::array<Bytes, arenaPlaces> initial_;
  std::array<std::byte*, arenaPlaces> memory_{};
  std::byte* scalar_;
};

/// A sum of `count` elements for each type that the device reduces.
std::vector<hetcclWork> sumsOfEveryType(Bench& bench, size_t count) {
  std::vector<hetcclWork> sums;
  for (int type = 0; type < hetcclNumTypes; ++type)
    if (bench.device().info().reduceTypes >> type & 1)
      sums.push_back(
          {.count = count, .type = hetcclDataType_t(type), .op = hetcclSum, .divisor = 1, .scaledInput = -1});
  skipUnless(!sums.empty(), "no reduce kernel");
  return sums;
}

/// Starts places 0 and 1 with every pair of: zeros, the least and greatest numbers, infinities and NaNs.
void plantExtremes(Arena& arena, size_t size) {
  constexpr std::array<uint64_t, 8> tops = {0, 0x7bff, 0x7c00, 0x7f7f, 0x7f80, 0x7fef, 0x7ff0, 0x7fff};
  const auto extreme = [&](size_t index) {
    const uint64_t top = (tops[index % 8] | (index & 8) << 12) << 48;
    return (top >> (64 - 8 * size)) + index / 16;
  };
  for (size_t pair = 0; pair < 32 * 32; ++pair) {
    const uint64_t left = extreme(pair / 32), right = extreme(pair % 32);
    std::memcpy(&arena.initial(0)[pair * size], &left, size);
    std::memcpy(&arena.initial(1)[pair * size], &right, size);
  }
}

void reducesEveryTypeAndOp(Bench& bench) {
  constexpr size_t count = 5003;
  for (hetcclWork work : sumsOfEveryType(bench, count)) {
    Arena arena(bench, count * sizeOf(work.type));
    plantExtremes(arena, sizeOf(work.type));
    for (const hetcclRedOp_t op : {hetcclSum, hetcclProd, hetcclMax, hetcclMin}) {
      work.op = op;
      arena.compare({work, {0, 1}, {2}});
      arena.compare({work, {2, 1, 0}, {3}});
    }
  }
}

void reducesEveryPairOfBytes(Bench& bench) {
  constexpr size_t count = 256 * 256;
  Arena arena(bench, count);
  for (size_t pair = 0; pair < count; ++pair) {
    arena.initial(0)[pair] = std::byte(pair / 256);
    arena.initial(1)[pair] = std::byte(pair % 256);
  }
  for (hetcclWork work : sumsOfEveryType(bench, count)) {
    for (const hetcclRedOp_t op : {hetcclSum, hetcclProd, hetcclMax, hetcclMin}) {
      work.op = op;
      if (sizeOf(work.type) == 1) arena.compare({work, {0, 1}, {2}});
    }
  }
}

void dividesAndScales(Bench& bench) {
  Arena arena(bench, 1001 * sizeof(uint64_t));
  for (hetcclWork work : sumsOfEveryType(bench, 1001)) {
    for (const int divisor : {3, 1000}) {
      work.divisor = divisor;
      arena.compare({work, {0, 1}, {2}});
    }
    work.divisor = 1;
    work.scalar = 0x3fd53e993b553a35 >> (sizeOf(work.type) == 4 ? 32 : 0);  // Somewhat below 1 in every float type.
    work.scaledInput = 1;
    arena.compare({work, {0, 1, 2}, {3}});
    work.scaledInput = 0;
    arena.compare({.work = work, .inputs = {0}, .outputs = {1}, .scalarOnDevice = true});
  }
}

void reducesUnalignedAndInPlace(Bench& bench) {
  Arena arena(bench, 259 * sizeof(uint64_t));
  for (hetcclWork work : sumsOfEveryType(bench, 0)) {
    for (const size_t count : {0, 1, 17, 259}) {
      work.count = count;
      arena.compare({work, {0, 1}, {1, 2}, 1});
      arena.compare({work, {3, 2}, {2}, sizeOf(work.type)});
    }
  }
}

void reducesManyOperands(Bench& bench) {
  const hetcclWork work = sumsOfEveryType(bench, 300'001).front();
  Arena arena(bench, work.count * sizeOf(work.type));
  Trial trial{work};
  for (int operand = 0; operand < HETCCL_MAX_OPERANDS; ++operand) {
    trial.inputs.push_back(operand % 3);
    trial.outputs.push_back(2 + operand % 2);
  }
  arena.compare(trial);
}

}  // namespace

std::vector<Check> reductionChecks() {
  return {
      {"every type and op gives the host's bits", reducesEveryTypeAndOp},
      {"every pair of 8-bit values gives the host's bits", reducesEveryPairOfBytes},
      {"divisors and scalars give the host's bits", dividesAndScales},
      {"operands may be unaligned, and outputs may be inputs", reducesUnalignedAndInPlace},
      {"a reduction takes the most operands", reducesManyOperands},
  };
}

}  // namespace hetccl::conformance
