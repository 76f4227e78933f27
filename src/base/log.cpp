#include "base/log.hpp"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include <array>

namespace hetccl {
namespace {

/// Outside spdlog's registry, which the application may use too. Never destroyed: our threads may outlive main.
spdlog::logger& logger() {
  static spdlog::logger* const instance = [] {
    auto* made = new spdlog::logger("hetccl", std::make_shared<spdlog::sinks::stderr_sink_mt>());
    made->set_pattern("[%T.%e hetccl %l] %v");
    made->set_level(spdlog::level::warn);
    return made;
  }();
  return *instance;
}

spdlog::level::level_enum toSpdlog(LogLevel level) {
  using namespace spdlog::level;
  return std::array{debug, info, warn, err, off}[static_cast<size_t>(level)];
}

}  // namespace

void setLogLevel(LogLevel level) { logger().set_level(toSpdlog(level)); }
bool logs(LogLevel level) { return logger().should_log(toSpdlog(level)); }
void writeLog(LogLevel level, std::string_view message) { logger().log(toSpdlog(level), message); }

}  // namespace hetccl
