#pragma once

#include "check/call.hpp"
#include "turns.hpp"

namespace hetccl::contest {

struct Buffers {
  std::byte* input;  ///< The output, in a call that is in place.
  std::byte* output;
};

/// One rank's part in one call of one size, and the memory on which all contenders do it.
struct Cell {
  /// The call through hetccl's C interface. A device's calls are queued, and awaited at the end of the batch.
  Contender hetccl(std::string name) const;

  // On the host, these two do nothing.
  void queueCopy(const std::byte* from, std::byte* to, size_t size) const {
    if (stream != nullptr && size > 0) comm.copy(from, to, size, stream);
  }
  void finish() const {
    if (stream != nullptr) comm.synchronize(stream);
  }

  const Communicator& comm;
  hetcclStream_t stream;  ///< Null on the host.
  checking::Part part;
  size_t bytes;  ///< The size of each buffer.
  Buffers host;
  Buffers device;          ///< The same, on the host.
  const std::byte* spare;  ///< On a device: memory that is not the output.

  size_t inputBytes = part.inputCount * sizeOf(part.call.type);
  size_t outputBytes = part.outputCount * sizeOf(part.call.type);
  bool inPlace = host.input == host.output;
  /// The root of a broadcast in place has its result already.
  size_t bytesWritten = inPlace && part.call.kind == checking::Kind::broadcast ? outputBytes - inputBytes : outputBytes;
};

}  // namespace hetccl::contest
