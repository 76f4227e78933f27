#pragma once

#include <cstddef>
#include <utility>
#include <vector>

namespace hetccl::net {

/// A queue that, unlike std::deque, allocates only when it grows beyond its largest size so far.
template <class T>
class Fifo {
public:
  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }

  T& operator[](size_t index) { return items_[(head_ + index) & (items_.size() - 1)]; }
  const T& operator[](size_t index) const { return items_[(head_ + index) & (items_.size() - 1)]; }
  T& front() { return (*this)[0]; }
  const T& front() const { return (*this)[0]; }
  T& back() { return (*this)[size_ - 1]; }

  void push(const T& item) {
    if (size_ == items_.size()) grow();
    (*this)[size_++] = item;
  }

  void pop() {
    ++head_;
    --size_;
  }

private:
  void grow() {
    std::vector<T> larger(items_.empty() ? 4 : 2 * items_.size());
    for (size_t i = 0; i < size_; ++i) larger[i] = (*this)[i];
    items_ = std::move(larger);
    head_ = 0;
  }

  std::vector<T> items_;  // A power of two of them.
  size_t head_ = 0;
  size_t size_ = 0;
};

}  // namespace hetccl::net
