#pragma once

#include <cstddef>
#include <vector>

namespace hetccl::gpu {

/// Tells whether this thread is between a library's ncclGroupStart and ncclGroupEnd. The library has no call for that,
/// but it counts the depth in a thread-local variable. The probe finds that variable by opening groups on a thread of
/// its own and watching the library's thread-local memory, so it knows no version's layout.
class GroupProbe {
public:
  /// `library` is from dlopen, and must stay loaded.
  GroupProbe(void* library, int (*groupStart)(), int (*groupEnd)());

  /// Always true if the variable was not found.
  bool mayBeOpen() const;

private:
  const int* variables() const;
  void findDepths(size_t words, int (*groupStart)(), int (*groupEnd)());

  size_t module_ = 0;
  std::vector<size_t> depths_;  ///< The indices of the variables that followed the depth.
};

}  // namespace hetccl::gpu
