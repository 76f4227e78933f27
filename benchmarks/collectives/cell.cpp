#include "cell.hpp"

namespace hetccl::contest {

Contender Cell::hetccl(std::string name) const {
  const auto run = [this, handle = comm.get()](int calls) {
    for (int done = 0; done < calls; ++done) {
      check(part.issue(device.input, device.output, hetcclSum, handle, stream), handle);
    }
    finish();
  };
  const auto load = [this] {
    queueCopy(host.output, device.output, outputBytes);
    queueCopy(host.input, device.input, inputBytes);
    finish();
  };
  const auto unload = [this] {
    queueCopy(device.output, host.output, outputBytes);
    finish();
  };
  return {.name = std::move(name), .run = run, .load = load, .unload = unload};
}

}  // namespace hetccl::contest
