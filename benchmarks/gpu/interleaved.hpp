#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <functional>
#include <vector>

/// The median microseconds of each function. They take turns, so that both meet the same machine.
inline std::array<double, 2> interleavedMedians(int rounds, const std::array<std::function<void()>, 2>& sides) {
  std::array<std::vector<double>, 2> times;
  for (const auto& warmUp : sides) warmUp();
  for (int round = 0; round < 2 * rounds; ++round) {
    const auto start = std::chrono::steady_clock::now();
    sides[round % 2]();
    times[round % 2].push_back(
        std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
  }
  for (auto& side : times) std::sort(side.begin(), side.end());
  return {times[0][rounds / 2], times[1][rounds / 2]};
}
