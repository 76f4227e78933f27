#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace hetccl {

/// A count that one thread at a time changes, and any may read. It orders nothing.
class Counter {
public:
  uint64_t get() const { return value_.load(std::memory_order_relaxed); }
  void set(uint64_t value) { value_.store(value, std::memory_order_relaxed); }
  void add(uint64_t amount) { set(get() + amount); }
  void raiseTo(uint64_t level) { set(std::max(get(), level)); }

private:
  std::atomic<uint64_t> value_ = 0;
};

}  // namespace hetccl
