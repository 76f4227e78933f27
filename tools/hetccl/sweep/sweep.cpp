#include "sweep/sweep.hpp"

#include <unistd.h>

#include <filesystem>
#include <iostream>
#include <nlohmann/json.hpp>

#include "algorithms/algorithm.hpp"
#include "common/files.hpp"
#include "common/ranks.hpp"
#include "common/units.hpp"
#include "page/page.hpp"
#include "planning/summary.hpp"
#include "runtime/tuning_file.hpp"
#include "sweep/results.hpp"
#include "topology/file.hpp"

namespace hetccl::sweep {
namespace {

/// The files are written last, and a sweep may take minutes.
void requireWritable(const std::string& path) {
  if (path.empty()) return;
  const auto file = std::filesystem::absolute(path);
  if (std::filesystem::is_directory(file)) throw Error(hetcclInvalidArgument, "cannot write {}: it is a folder", path);
  if (access((std::filesystem::exists(file) ? file : file.parent_path()).c_str(), W_OK) != 0) {
    throw systemError("cannot write " + path);
  }
}

class Sweep {
public:
  Sweep(const Communicator& world, const Options& options)
      : world_(world),
        options_(options),
        topology_(parseTopology(reportOf(world, "topology"))),
        scenarios_(scenariosFor(options, topology_)),
        contenders_(contendersFor(options, topology_, jobWith({}).networked())) {}

  /// Returns whether every result was right.
  bool run() {
    show(fmt::format("# hetccl bench alltoall --sweep: {} on {}\n", counted(topology_.size(), "rank"),
                     counted(topology_.hosts.size(), "host")));
    if (!scenarios_[0].bound) show("# A bandwidth bound needs several hosts, and their NICs' speeds or --gbps.\n");
    bool right = true;
    size_t done = 0;
    for (const Scenario& scenario : scenarios_) {
      Heat& heat = heats_.emplace_back(Heat{scenario});
      show(headingOf(scenario));
      for (const Contender& contender : contenders_) {
        const Job job = jobWith(contender.schedule);
        heat.cells.push_back({contender, chooseAlgorithm(job, planning::libraryCall(job, scenario.call, 0)).name,
                              measure(world_, options_.common, scenario, contender)});
        right &= heat.cells.back().measured.wrong == 0;
        show(rowOf(scenario, heat.cells.back(), ++done, scenarios_.size() * contenders_.size()));
      }
      show(fmt::format("# winner: {}\n", toString(heat.winner().contender.schedule)));
    }
    show(options_.common.checks == 0 ? "\n# Results were not checked.\n"
         : right                     ? "\n# Every result was right.\n"
                                     : "\n# FAILED: some results were wrong.\n");
    return right;
  }

  void save(bool right) const {
    const bench::Options& common = options_.common;
    const auto json = toJson(topology_, heats_, common.checks > 0);
    if (!common.output.empty()) {
      writeFile(common.output, common.json ? jsonText(json) : table_);
    } else if (common.json) {
      std::cout << jsonText(json);
    }
    flushResults(std::cout);
    if (!options_.typed.tuning.empty() && right) {
      const TuningFile file{topology_.size(), static_cast<int>(topology_.hosts.size()), tuningOf(heats_)};
      writeFile(options_.typed.tuning, hetccl::toJson(file));
    }
    if (!options_.typed.html.empty()) writeFile(options_.typed.html, pageOf({{"sweep", json}, {"plans", pictures()}}));
  }

private:
  Job jobWith(AlltoAllSchedule schedule) const {
    Settings settings = Settings::fromEnvironment();
    settings.alltoall = schedule;
    return planning::jobFor(topology_, settings);
  }

  /// The table grows as the sweep goes on. Where it is not the standard output, it shows the progress.
  void show(const std::string& text) {
    if (world_.rank() != 0) return;
    table_ += text;
    (options_.common.json || !options_.common.output.empty() ? std::cerr : std::cout) << text << std::flush;
  }

  /// Of each schedule, in the first scenario.
  nlohmann::ordered_json pictures() const {
    auto plans = nlohmann::ordered_json::object();
    for (const Contender& contender : contenders_) {
      if (!contender.pacing || topology_.size() > planning::mostRanksDrawn) continue;
      const Job job = jobWith(contender.schedule);
      plans[toString(contender.schedule)] = planning::toPicture({job, scenarios_[0].call});
    }
    return plans;
  }

  const Communicator& world_;
  const Options& options_;
  Topology topology_;
  std::vector<Scenario> scenarios_;
  std::vector<Contender> contenders_;
  std::vector<Heat> heats_;
  std::string table_;
};

}  // namespace

bool runAsRank(const Options& options) {
  const auto world = Communicator::fromEnvironment();
  if (world.rank() == 0) {
    for (const auto& path : {options.common.output, options.typed.tuning, options.typed.html}) requireWritable(path);
  }
  Sweep sweep(world, options);
  const bool right = sweep.run();
  if (world.rank() == 0) sweep.save(right);
  meet(world);
  return right;
}

}  // namespace hetccl::sweep
