#pragma once

#include <algorithm>
#include <cstddef>
#include <vector>

namespace hetccl {

/// A queue that, unlike std::deque, allocates nothing once it has grown to its working size.
template <class T>
class Fifo {
public:
  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }
  T& operator[](size_t index) { return items_[(first_ + index) & (items_.size() - 1)]; }
  const T& operator[](size_t index) const { return items_[(first_ + index) & (items_.size() - 1)]; }
  T& front() { return items_[first_]; }
  const T& front() const { return items_[first_]; }
  T& back() { return (*this)[size_ - 1]; }

  void push(T item) {
    if (size_ == items_.size()) {
      std::rotate(items_.begin(), items_.begin() + static_cast<ptrdiff_t>(first_), items_.end());
      first_ = 0;
      items_.resize(std::max<size_t>(8, 2 * size_));
    }
    (*this)[size_++] = std::move(item);
  }

  T pop() {
    T item = std::move(front());
    first_ = (first_ + 1) & (items_.size() - 1);
    --size_;
    return item;
  }

private:
  std::vector<T> items_;  // Its size is a power of two.
  size_t first_ = 0;
  size_t size_ = 0;
};

}  // namespace hetccl
