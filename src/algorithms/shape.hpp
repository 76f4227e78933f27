#pragma once

#include <algorithm>
#include <bit>

namespace hetccl {

/// A tree over the numbers below `size`, rooted at 0, in which a parent is less than its children.
class Shape {
public:
  /// Each has up to `fanOut` children: 1 makes a chain, and size - 1 a star.
  static Shape heap(int size, int fanOut) { return {size, fanOut}; }
  /// Its rotations together load all members equally, and give each only a logarithm of peers.
  static Shape binomial(int size) { return {size, 0}; }

  int size() const { return size_; }
  bool isStar() const { return size_ <= 2 || fanOut_ >= size_ - 1; }
  int parent(int member) const { return fanOut_ == 0 ? member & (member - 1) : (member - 1) / fanOut_; }

  int depth(int member) const {
    if (fanOut_ == 0) return std::popcount(static_cast<unsigned>(member));
    int depth = 0;
    for (; member > 0; member = parent(member)) ++depth;
    return depth;
  }

  /// The greatest depth.
  int height() const { return fanOut_ == 0 ? bitWidth(size_) - 1 : depth(size_ - 1); }

  /// The children of the member that comes at `place` when all are sorted by that number, the most first.
  int mostChildren(int place) const {
    return fanOut_ == 0 ? bitWidth((size_ - 1) / (2 * place + 1)) : std::clamp(size_ - 1 - place * fanOut_, 0, fanOut_);
  }

  template <class Visit>
  void forEachChild(int member, Visit visit) const {
    if (fanOut_ == 0) {
      for (int bit = 1; (member & bit) == 0 && member + bit < size_; bit *= 2) visit(member + bit);
    } else {
      for (int child = member * fanOut_ + 1; child <= (member + 1) * fanOut_ && child < size_; ++child) visit(child);
    }
  }

private:
  Shape(int size, int fanOut) : size_(size), fanOut_(fanOut) {}

  static int bitWidth(int number) { return static_cast<int>(std::bit_width(static_cast<unsigned>(number))); }

  int size_;
  int fanOut_;
};

/// A shape laid over the members of a list, turned so that `root` is its root.
struct Turned {
  Shape shape;
  int root;

  int twist = 0;  ///< The others are turned this much further, so that another of them comes last.

  int position(int member) const {
    if (member == root) return 0;
    const int others = shape.size() - 1;
    return 1 + ((member - root + others) % shape.size() + others - twist % others) % others;
  }
  int member(int position) const {
    return position == 0 ? root : (root + 1 + (position - 1 + twist) % (shape.size() - 1)) % shape.size();
  }

  int parent(int of) const { return member(shape.parent(position(of))); }
  int depth(int of) const { return shape.depth(position(of)); }
  template <class Visit>
  void forEachChild(int of, Visit visit) const {
    shape.forEachChild(position(of), [&](int child) { visit(member(child)); });
  }
};

}  // namespace hetccl
