#pragma once

#include "plan/pages.hpp"

namespace hetccl {

/// Between a slot and the range of pages in host memory that starts at `offset`.
void gatherPages(const Pages& pages, size_t offset, void* slot, size_t bytes);
void scatterPages(const Pages& pages, size_t offset, const void* slot, size_t bytes, bool pastCache);

}  // namespace hetccl
