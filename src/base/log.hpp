#pragma once

#include <fmt/core.h>

#include <string_view>

namespace hetccl {

enum class LogLevel { debug, info, warning, error, off };

/// The process has one log, on standard error. Its level starts at warning.
void setLogLevel(LogLevel level);
bool logs(LogLevel level);
void writeLog(LogLevel level, std::string_view message);

template <class... Args>
void log(LogLevel level, fmt::format_string<Args...> format, Args&&... args) {
  if (logs(level)) writeLog(level, fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace hetccl
