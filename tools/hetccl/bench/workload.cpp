#include "bench/workload.hpp"

#include <algorithm>

namespace hetccl::bench {

Workspace::Workspace(const Communicator& comm, const Options& options)
    : comm(comm), input(comm, options.sizes.back()), output(comm, input.size()), staging(input.size()) {
  if (options.hostStream || comm.device() != "host") stream.emplace(comm);
  if (!options.registered || input.size() == 0) return;
  for (const auto* buffer : {&input, &output}) {
    void* handle = nullptr;
    comm.check(hetcclCommRegister(comm.get(), buffer->data(), buffer->size(), &handle));
    registrations.emplace_back(handle, [&comm](void* made) { hetcclCommDeregister(comm.get(), made); });
  }
}

Workload::Workload(Workspace& space, const checking::Call& call, bool inPlace)
    : space_(space),
      comm_(space.comm.get()),
      stream_(space.stream ? space.stream->get() : nullptr),
      part_(call, space.comm.rank(), space.comm.size()),
      op_(part_, comm_),
      input_(inPlace ? space.output.data() + part_.inPlaceInput * sizeOf(call.type) : space.input.data()),
      output_(space.output.data() + (inPlace ? part_.inPlaceOutput * sizeOf(call.type) : 0)) {}

void Workload::load(uint64_t seed) {
  std::byte* staging = space_.staging.data();
  std::fill_n(staging, part_.outputCount * sizeOf(part_.call.type), std::byte{0xa5});
  transfer(staging, output_, part_.outputCount);
  pattern_.emplace(part_.call, part_.ranks, seed).writeInput(part_, staging);
  transfer(staging, input_, part_.inputCount);
}

size_t Workload::countWrong() {
  transfer(output_, space_.staging.data(), part_.outputCount);
  return pattern_->countWrong(part_, space_.staging.data(), space_.comm.device() != "host");
}

void Workload::meet() const {
  space_.comm.barrier(stream_);
  finish();
}

void Workload::transfer(const std::byte* from, std::byte* to, size_t count) const {
  if (count > 0) space_.comm.copy(from, to, count * sizeOf(part_.call.type), stream_);
  finish();
}

}  // namespace hetccl::bench
