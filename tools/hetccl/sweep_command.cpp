#include <CLI/CLI.hpp>

#include "commands.hpp"
#include "sweep/sweep.hpp"

namespace hetccl {

void addSweepOptions(CLI::App& bench, sweep::Arguments& typed) {
  constexpr const char* group = "Comparing the schedules of alltoall";
  auto* sweep = bench.add_flag("--sweep", typed.wanted, "Time every schedule, with pacing on and off")->group(group);
  const auto add = [&](const char* name, auto& value, const char* help) {
    return bench.add_option(name, value, help)->needs(sweep)->group(group);
  };
  add("--traffic", typed.traffic, "Some of uniform,hot-spot,straggler (default: all, unless there is a matrix)");
  add("--matrix", typed.matrix, "A CSV file of bytes, with a row for each sender and a column for each receiver");
  add("--schedules", typed.schedules, "Only these, such as auto,pairwise,window:4");
  add("--delay", typed.delayMs, "Milliseconds by which the straggler is late (default: 5)")
      ->check(CLI::Range(0.0, 60'000.0));
  add("--gbps", typed.gbps, "Each host's Gbit/s, for the bandwidth bound only (default: what its NICs tell)")
      ->check(CLI::Range(1e-6, 1e6));
  add("--save-tuning", typed.tuning, "Write the winners to this file, for HETCCL_TUNING");
  add("--html", typed.html, "Draw the results and the schedules, as one page in this file");
}

}  // namespace hetccl
