#pragma once

#include <deque>

#include "base/mapping.hpp"
#include "runtime/proxy.hpp"

namespace hetccl {

/// Owns a communicator's operations and their pinned flags. It grows to as many as are pending at once.
class OperationPool {
public:
  explicit OperationPool(Device& device) : device_(device) { addFlags(); }

  Operation& acquire();
  void recycle(Operation& operation);
  /// Takes back what the proxy has finished with.
  void collectFrom(Proxy& proxy);

  /// Call it for each operation that a graph captures.
  void noteCaptured() { ++captured_; }
  bool anyCaptured() const { return captured_ > 0; }

private:
  struct Flags {
    Mapping pages;
    Device::Memory pinned;
  };

  void addFlags();

  Device& device_;
  std::deque<Flags> flags_;
  std::deque<Operation> operations_;
  std::vector<Operation*> free_;
  std::vector<Operation*> ended_;
  size_t captured_ = 0;
};

}  // namespace hetccl
