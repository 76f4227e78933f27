#pragma once

#include <optional>
#include <string>
#include <vector>

#include "check/call.hpp"

namespace hetccl::bench {

struct Options {
  checking::Kind kind = checking::Kind::allReduce;
  std::vector<size_t> sizes;  ///< Ascending, in bytes.
  std::vector<hetcclDataType_t> types;
  std::vector<hetcclRedOp_t> ops;
  std::optional<Rank> root = 0;  ///< Nothing: each in turn.
  int iterations = 0;            ///< 0: as many as take about 10 ms.
  int warmUps = 5;
  int checks = 1;
  bool registered = false;
  bool hostStream = false;
  bool json = false;
  std::string output;  ///< Empty: standard output.
};

// These read our names and those of nccl-tests, in any case, and throw an error that lists the choices.
checking::Kind parseKind(const std::string& name);
std::vector<hetcclDataType_t> parseTypes(const std::string& nameOrAll);
std::vector<hetcclRedOp_t> parseOps(const std::string& nameOrAll);

std::string kindNames();

/// From `first` to at most `last`, by adding `step` if it is not 0, or else by multiplying with `factor`.
std::vector<size_t> sizesBetween(size_t first, size_t last, size_t step, size_t factor);

}  // namespace hetccl::bench
