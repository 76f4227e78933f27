#pragma once

#include "diagnosis/record_file.hpp"
#include "diagnosis/verdict.hpp"

namespace hetccl {

/// What the records of one communicator's ranks say together.
struct Review {
  std::string communicator;
  int size = 0;
  double time = 0;            ///< Of the newest record.
  std::string occasion;       ///< Of the oldest record that was not just asked for.
  std::vector<Rank> missing;  ///< Ranks with no record.
  Finding finding;
};

/// One for each communicator that has a record, oldest first.
std::vector<Review> review(const std::vector<Record>& records);

}  // namespace hetccl
