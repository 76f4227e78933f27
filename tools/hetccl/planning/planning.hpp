#pragma once

#include <string>
#include <vector>

namespace hetccl::planning {

/// As they were typed.
struct Arguments {
  std::string topology;
  std::string collective = "allreduce";
  std::string size = "64M";
  std::string type = "float32";
  std::string op = "sum";
  int root = 0;
  std::vector<std::string> settings;  ///< NAME=VALUE
  bool json = false;
  std::string html;
};

/// Verifies the plans, and writes what they do to standard output.
void explain(const Arguments& typed);

}  // namespace hetccl::planning
