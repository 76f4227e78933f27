#pragma once

#include <string>

#include "base/descriptor.hpp"

namespace hetccl {

/// Copies what a rank writes to one of our own streams, in whole lines that each start with a label.
class LabelledOutput {
public:
  LabelledOutput(Descriptor source, int target, std::string label)
      : source_(std::move(source)), target_(target), label_(std::move(label)) {}

  /// Negative once it has ended.
  int source() const { return source_.get(); }
  /// Call it when the source is readable.
  void relay();
  /// Relays what is there, and a last line that has no end.
  void finish();

private:
  /// Says whether there was anything to read.
  bool readMore();
  void writeLines(bool all);

  Descriptor source_;
  int target_;
  std::string label_;
  std::string pending_;
};

}  // namespace hetccl
