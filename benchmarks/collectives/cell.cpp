#include "cell.hpp"

namespace hetccl::contest {

Contender Cell::hetccl(std::string name) const {
  const auto run = [this, handle = comm.get()](int calls) {
    for (int done = 0; done < calls; ++done) {
      check(part.issue(device.input, device.output, hetcclSum, handle, stream), handle);
    }
    if (onDevice()) comm.synchronize(stream);
  };
  const auto load = [this] {
    if (!onDevice()) return;
    copy(host.output, device.output, outputBytes);
    copy(host.input, device.input, inputBytes);
  };
  const auto unload = [this] {
    if (onDevice()) copy(device.output, host.output, outputBytes);
  };
  return {.name = std::move(name), .run = run, .load = load, .unload = unload};
}

void Cell::copy(const std::byte* from, std::byte* to, size_t size) const {
  if (size == 0) return;
  comm.copy(from, to, size, stream);
  comm.synchronize(stream);
}

}  // namespace hetccl::contest
