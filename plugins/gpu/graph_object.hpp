#pragma once

#include <tuple>

#include "vendor.hpp"

namespace hetccl::gpu {

/// Hands `object` to the graph as a user object, which its instances and their running launches also hold.
inline void giveToGraph(GPU(Graph_t) graph, std::shared_ptr<void> object) {
  auto holder = std::make_unique<std::shared_ptr<void>>(std::move(object));
  const auto destroy = [](void* held) { delete static_cast<std::shared_ptr<void>*>(held); };
  GPU(UserObject_t) user = nullptr;
  GPU_CALL(UserObjectCreate, &user, holder.get(), destroy, 1, GPU(UserObjectNoDestructorSync));
  std::ignore = holder.release();
  const auto retained = GPU(GraphRetainUserObject)(graph, user, 1, GPU(GraphUserObjectMove));
  if (retained != GPU(Success)) forget(GPU(UserObjectRelease)(user, 1));
  check(retained, GPU_NAME "GraphRetainUserObject");
}

}  // namespace hetccl::gpu
