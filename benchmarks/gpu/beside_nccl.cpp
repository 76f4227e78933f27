// A single-vendor AllReduce through hetccl, and through NCCL called directly. Start it with `hetccl run`.
#include <fmt/core.h>

#include <hetccl/hetccl.hpp>

#include "gpu/native_library.hpp"
#include "interleaved.hpp"

using hetccl::gpu::NativeLibrary;

int main() try {
  constexpr int calls = 3;
  const auto comm = hetccl::Communicator::fromEnvironment();
  const hetccl::gpu::DeviceScope scope(std::stoi(std::string(comm.device().substr(comm.device().find(':') + 1))));
  const NativeLibrary& nccl = NativeLibrary::get();
  NativeLibrary::Id id{};
  if (comm.rank() == 0) nccl.check(nccl.getUniqueId(&id), "ncclGetUniqueId");
  comm.check(hetcclBroadcast(&id, &id, sizeof id, hetcclUint8, 0, comm.get(), nullptr));
  comm.synchronize();
  NativeLibrary::Comm direct = nullptr;
  nccl.check(nccl.commInitRank(&direct, comm.size(), id, comm.rank()), "ncclCommInitRank");

  const hetccl::gpu::OwnedStream stream = hetccl::gpu::createStream();
  for (const size_t bytes : {size_t{64} << 20, size_t{256} << 20}) {
    const hetccl::Buffer<float> buffer(comm, bytes / sizeof(float));
    float* data = buffer.data();
    const auto queued = [&](auto call) {
      return [&, call] {
        for (int i = 0; i < calls; ++i) call();
        GPU_CALL(StreamSynchronize, stream.get());
      };
    };
    const auto ours = [&] { comm.allReduce(data, data, buffer.size(), hetcclSum, stream.get()); };
    const auto theirs = [&] {
      nccl.check(nccl.allReduce(data, data, buffer.size(), hetcclFloat32, hetcclSum, direct, stream.get()),
                 "ncclAllReduce");
    };
    const auto times = interleavedMedians(9, {queued(ours), queued(theirs)});
    if (comm.rank() == 0) {
      fmt::print("{{\"bytes\": {}, \"hetccl_us\": {:.1f}, \"nccl_us\": {:.1f}}}\n", bytes, times[0] / calls,
                 times[1] / calls);
    }
  }
  return nccl.commDestroy(direct);
} catch (const std::exception& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
