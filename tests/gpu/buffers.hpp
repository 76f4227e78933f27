#pragma once

#include <algorithm>

#include "gpu/card.hpp"

namespace hetccl::test {

/// Several slots' worth, and no multiple of a pack.
inline constexpr size_t elementCount = 100'003;

inline void expectOk(cudaError_t result) { EXPECT_EQ(result, cudaSuccess) << cudaGetErrorString(result); }

struct Buffers {
  explicit Buffers(const Communicator& comm)
      : comm(comm), owned(comm), in(comm, elementCount), out(comm, elementCount) {}

  cudaStream_t stream() const { return static_cast<cudaStream_t>(owned.get()); }

  void fill(int value) const {
    const std::vector<int> values(elementCount, value);
    comm.copy(values.data(), in.data(), elementCount, stream());
    comm.synchronize(stream());
  }

  void expect(int value) const {
    std::vector<int> values(elementCount);
    comm.synchronize(stream());
    comm.copy(out.data(), values.data(), elementCount, stream());
    comm.synchronize(stream());
    EXPECT_EQ(std::count(values.begin(), values.end(), value), std::ssize(values)) << "of " << value;
  }

  void allReduce() const { comm.allReduce(in.data(), out.data(), elementCount, hetcclSum, stream()); }
  void send(int peer) const { comm.send(in.data(), elementCount, peer, stream()); }
  void recv(int peer) const { comm.recv(out.data(), elementCount, peer, stream()); }

  void exchange(int peer) const {
    const Group group;
    send(peer);
    recv(peer);
  }

  const Communicator& comm;
  Stream owned;
  Buffer<int> in;
  Buffer<int> out;
};

inline void replay(const Buffers& buffers, const std::function<void()>& calls,
                   const std::function<int(int)>& expected) {
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t instance = nullptr;
  expectOk(cudaStreamBeginCapture(buffers.stream(), cudaStreamCaptureModeGlobal));
  calls();
  expectOk(cudaStreamEndCapture(buffers.stream(), &graph));
  expectOk(cudaGraphInstantiateWithFlags(&instance, graph, 0));
  expectOk(cudaGraphDestroy(graph));
  for (int round = 10; round < 40; round += 10) {
    buffers.fill(round + buffers.comm.rank());
    expectOk(cudaGraphLaunch(instance, buffers.stream()));
    buffers.expect(expected(round));
    // An ordinary call between replays must not disturb the graph's memory.
    buffers.exchange(buffers.comm.rank() ^ 1);
    buffers.expect(round + (buffers.comm.rank() ^ 1));
  }
  expectOk(cudaGraphExecDestroy(instance));
}

}  // namespace hetccl::test
