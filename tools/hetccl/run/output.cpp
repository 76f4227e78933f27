#include "run/output.hpp"

#include <poll.h>

#include <array>
#include <cerrno>
#include <string_view>

#include "base/types.hpp"

namespace hetccl {
namespace {

constexpr size_t longestOutputLine = 1 * MiB;

/// If nobody reads the stream any more, SIGPIPE ends the job.
void writeFully(int target, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(target, bytes.data(), bytes.size());
    pollfd room{target, POLLOUT, 0};
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno != EAGAIN || ::poll(&room, 1, -1) < 0) {
      return;
    }
  }
}

}  // namespace

void LabelledOutput::relay() {
  readMore();
  writeLines(!source_ || pending_.size() > longestOutputLine);
}

void LabelledOutput::finish() {
  while (source_ && pending_.size() <= 2 * longestOutputLine && readMore()) continue;
  writeLines(true);
}

bool LabelledOutput::readMore() {
  std::array<char, 64 * KiB> buffer;
  const ssize_t count = ::read(source_.get(), buffer.data(), buffer.size());
  if (count > 0) pending_.append(buffer.data(), count);
  if (count == 0) source_ = {};
  return count > 0;
}

void LabelledOutput::writeLines(bool all) {
  if (all && !pending_.empty() && !pending_.ends_with('\n')) pending_ += '\n';
  std::string lines;
  size_t start = 0;
  for (size_t end = 0; (end = pending_.find('\n', start)) != std::string::npos; start = end + 1) {
    lines.append(label_).append(pending_, start, end + 1 - start);
  }
  pending_.erase(0, start);
  writeFully(target_, lines);
}

}  // namespace hetccl
