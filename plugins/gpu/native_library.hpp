#pragma once

#include <cstddef>

#include "vendor.hpp"

namespace hetccl::gpu {

/// The part of NCCL's interface that we use, which RCCL shares. Results, types and ops are C enums.
struct NativeLibrary {
  struct Id {
    char internal[128];
  };
  using Comm = void*;

  void* handle;  ///< From dlopen.
  int (*getVersion)(int* version);
  int (*getUniqueId)(Id* id);
  const char* (*getErrorString)(int result);
  const char* (*getLastError)(Comm);
  int (*commInitRank)(Comm* comm, int size, Id id, int rank);
  int (*commGetAsyncError)(Comm, int* result);
  int (*commDestroy)(Comm);
  int (*commAbort)(Comm);
  int (*groupStart)();
  int (*groupEnd)();
  int (*allReduce)(const void* input, void* output, size_t count, int type, int op, Comm, Stream);
  int (*reduce)(const void* input, void* output, size_t count, int type, int op, int root, Comm, Stream);
  int (*reduceScatter)(const void* input, void* output, size_t count, int type, int op, Comm, Stream);
  int (*allGather)(const void* input, void* output, size_t count, int type, Comm, Stream);
  int (*broadcast)(const void* input, void* output, size_t count, int type, int root, Comm, Stream);
  int (*send)(const void* input, size_t count, int type, int peer, Comm, Stream);
  int (*recv)(void* output, size_t count, int type, int peer, Comm, Stream);

  /// The vendor's library, never hetccl's own stand-in for it. It stays loaded. Throws if there is none.
  static const NativeLibrary& get();

  /// Throws unless `result` is success.
  void check(int result, const char* call) const;
};

}  // namespace hetccl::gpu
