#include "group_probe.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <future>
#include <numeric>
#include <span>

/// From the ELF ABI: this thread's address of a module's thread-local variable. Unlike dlinfo, it also answers for a
/// thread that has only reached the variables through the thread pointer.
extern "C" void* __tls_get_addr(const size_t moduleAndOffset[2]);  // NOLINT(bugprone-reserved-identifier)

namespace hetccl::gpu {
namespace {

size_t threadLocalBytes(size_t module) {
  struct Search {
    size_t module;
    size_t bytes;
  } search{module, 0};
  const auto look = [](dl_phdr_info* library, size_t, void* given) {
    auto& [wanted, bytes] = *static_cast<Search*>(given);
    for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
      if (library->dlpi_tls_modid == wanted && segment.p_type == PT_TLS) bytes = segment.p_memsz;
    }
    return 0;
  };
  dl_iterate_phdr(look, &search);
  return search.bytes;
}

}  // namespace

GroupProbe::GroupProbe(void* library, int (*groupStart)(), int (*groupEnd)()) {
  if (dlinfo(library, RTLD_DI_TLS_MODID, &module_) != 0 || module_ == 0) return;
  const size_t words = threadLocalBytes(module_) / sizeof(int);
  std::async(std::launch::async, [&] { findDepths(words, groupStart, groupEnd); }).get();
}

void GroupProbe::findDepths(size_t words, int (*groupStart)(), int (*groupEnd)()) {
  depths_.resize(words);
  std::iota(depths_.begin(), depths_.end(), 0);
  int depth = 0;
  for (const int next : {0, 1, 2, 3, 2, 1, 0, 1, 0}) {
    if (next != depth && (next > depth ? groupStart() : groupEnd()) != 0) return depths_.clear();
    depth = next;
    std::erase_if(depths_, [&](size_t index) { return variables()[index] != depth; });
  }
}

bool GroupProbe::mayBeOpen() const {
  return depths_.empty() || std::ranges::any_of(depths_, [&](size_t index) { return variables()[index] != 0; });
}

const int* GroupProbe::variables() const {
  const size_t start[] = {module_, 0};
  return static_cast<const int*>(__tls_get_addr(start));
}

}  // namespace hetccl::gpu
