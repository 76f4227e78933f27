#pragma once

#include <memory>
#include <ostream>
#include <string>
#include <vector>

#include "bench/options.hpp"
#include "bench/result.hpp"

namespace hetccl::bench {

struct RankPlace {
  std::string host;
  std::string device;
};

/// Writes results as they come.
class Report {
public:
  /// A table in the form of nccl-tests, or JSON. The references must outlive it.
  static std::unique_ptr<Report> make(const Options& options, const std::vector<RankPlace>& ranks, std::ostream& out);

  virtual ~Report() = default;
  virtual void add(const Result& result) = 0;
  virtual void finish(uint64_t wrong) = 0;
};

}  // namespace hetccl::bench
