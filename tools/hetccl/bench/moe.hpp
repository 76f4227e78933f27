#pragma once

#include <string>

namespace hetccl::bench {

struct MoeOptions {
  size_t tokens = 128;
  size_t hidden = 1024;
  int experts = 32;
  int topK = 4;
  std::string routing = "uniform";
  size_t capacity = 0;
  int iterations = 10;
  bool fp8 = false;
  bool json = false;
};

/// Says whether every result was right.
bool runMoeAsRank(const MoeOptions& options);

}  // namespace hetccl::bench
