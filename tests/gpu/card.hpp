// These tests are built twice: for a real card, and for the simulator. Ranks are processes, unless a test says not.
#pragma once

#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

#include "support/job.hpp"

namespace hetccl::test {

inline constexpr const char* everyGate[] = {"flags", "callback", "kernel"};

class OnCard : public testing::Test {
protected:
  void SetUp() override {
#ifdef HETCCL_SIMULATOR_FOLDER
    setenv("HETCCL_PLUGIN_PATH", HETCCL_SIMULATOR_FOLDER, 1);
    setenv("HETCCL_NATIVE_LIBRARY", HETCCL_SIMULATOR_FOLDER "/libsimulated_nccl.so", 1);
#endif
    // The runtime reads its variables when it starts: a test sets them for its ranks, which inherit them.
    int count = 0;
    if (const cudaError_t result = cudaGetDeviceCount(&count); result != cudaSuccess) {
      GTEST_SKIP() << "no CUDA device: " << cudaGetErrorString(result);
    }
  }

  /// NCCL takes several ranks on one card if each claims a host of its own.
  static void letNcclShareTheCard() {
    setenv("NCCL_HOSTID", std::to_string(getpid()).c_str(), 1);
    setenv("NCCL_SOCKET_IFNAME", "lo", 1);
    setenv("NCCL_IB_DISABLE", "1", 1);
  }
};

/// NCCL as an application has it, which is the copy that the plugin then uses too.
struct ApplicationsNccl {
  using Call = int (*)();

  const char* given = std::getenv("HETCCL_NATIVE_LIBRARY");
  void* library = dlopen(given ? given : "libnccl.so.2", RTLD_NOW);
  Call groupStart = library ? reinterpret_cast<Call>(dlsym(library, "ncclGroupStart")) : nullptr;
  Call groupEnd = library ? reinterpret_cast<Call>(dlsym(library, "ncclGroupEnd")) : nullptr;
};

inline std::string reportOf(const Communicator& comm, const char* topic) {
  const char* json = nullptr;
  comm.check(hetcclCommReport(comm.get(), topic, &json));
  return json;
}

}  // namespace hetccl::test
