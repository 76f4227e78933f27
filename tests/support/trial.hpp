#pragma once

#include <hetccl/hetccl.hpp>
#include <memory>
#include <optional>
#include <random>
#include <vector>

#include "check/operator.hpp"

namespace hetccl::test {

using Random = std::mt19937_64;

/// A rank's memory for the calls in flight. It is allocated once, since freeing may wait for the whole device.
class Arena {
public:
  Arena(const Communicator& comm, size_t bytes) : device_(comm, bytes), host_(new std::byte[bytes]) {}

  /// Aligned like the allocation.
  std::byte* take(size_t bytes, bool onHost);
  void reset() { used_ = 0; }

private:
  Buffer<std::byte> device_;
  std::unique_ptr<std::byte[]> host_;
  size_t used_ = 0;
};

/// One call on buffers with guard bytes. What ranks need not agree on is left to chance: in place or not, host or
/// device memory for each buffer, alignment, and null for a buffer that is not needed.
class Trial {
public:
  /// Enqueues the writing of its buffers. All ranks pass the same call and seed.
  Trial(const Communicator& comm, hetcclStream_t stream, Arena& arena, const checking::Call& call, uint64_t seed);

  void issue() const;
  /// Enqueues the reading of its buffers.
  void fetch();
  /// Once the stream is idle: throws unless the result is right and no other byte has changed.
  void verify();

private:
  struct Area {
    bool onHost;
    size_t start;  ///< Of the buffer, after the guard.
    std::byte* memory;
    std::vector<std::byte> before;
    std::vector<std::byte> after;
  };

  void addArea(Arena& arena, size_t bytes, Random& random);
  std::string describe() const;

  const Communicator& comm_;
  hetcclStream_t stream_;
  checking::Part part_;
  checking::Pattern pattern_;
  std::vector<Area> areas_;  ///< The input's and the output's, or one in place.
  size_t outputStart_ = 0;   ///< In the last area.
  std::byte* input_ = nullptr;
  std::byte* output_ = nullptr;
};

/// CUDA and HIP ranks may hand calls to a library that we do not control.
bool onGpu(const Communicator& comm);

}  // namespace hetccl::test
