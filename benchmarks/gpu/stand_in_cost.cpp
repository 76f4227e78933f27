// What the stand-in for NCCL adds to a call: an 8-byte AllReduce through it and past it, on one host rank.
#include <fmt/core.h>

#include <cstdlib>
#include <hetccl/hetccl.hpp>

#include "interleaved.hpp"

extern "C" {
hetcclResult_t ncclCommInitAll(void** comms, int count, const int* devices);
hetcclResult_t ncclAllReduce(const void*, void*, size_t, hetcclDataType_t, hetcclRedOp_t, void* comm, hetcclStream_t);
hetcclResult_t ncclCommDestroy(void* comm);
}

int main() try {
  constexpr int calls = 10'000;
  setenv("HETCCL_DEVICE", "host", 1);
  void* standIn = nullptr;
  hetccl::check(ncclCommInitAll(&standIn, 1, nullptr));
  hetcclUniqueId id;
  hetccl::check(hetcclGetUniqueId(&id));
  const hetccl::Communicator direct(id, 0, 1);

  const float in[2] = {1, 2};
  float out[2] = {};
  const auto repeated = [&](auto allReduce, auto comm) {
    return [&, allReduce, comm] {
      for (int i = 0; i < calls; ++i) hetccl::check(allReduce(in, out, 2, hetcclFloat32, hetcclSum, comm, nullptr));
    };
  };
  const auto times =
      interleavedMedians(51, {repeated(ncclAllReduce, standIn), repeated(hetcclAllReduce, direct.get())});
  fmt::print("{{\"stand_in_us\": {:.4f}, \"direct_us\": {:.4f}}}\n", times[0] / calls, times[1] / calls);
  return ncclCommDestroy(standIn);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
