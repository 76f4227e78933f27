#include "planning/planning.hpp"

#include <iostream>
#include <nlohmann/json.hpp>

#include "base/text.hpp"
#include "bench/options.hpp"
#include "common/files.hpp"
#include "page/page.hpp"
#include "planning/summary.hpp"
#include "topology/file.hpp"

namespace hetccl::planning {
namespace {

Settings settingsWith(const std::vector<std::string>& assignments) {
  Settings settings = Settings::fromEnvironment();
  for (const std::string& assignment : assignments) {
    const size_t equals = assignment.find('=');
    if (equals == std::string::npos) throw Error(hetcclInvalidArgument, "--set takes NAME=VALUE, not '{}'", assignment);
    const std::string name = lowerCase(trim(assignment.substr(0, equals)));
    settings.set(name.starts_with("hetccl_") ? name : "hetccl_" + name, assignment.substr(equals + 1));
  }
  return settings;
}

checking::Call askedCall(const Arguments& typed, int ranks) {
  const checking::Kind kind = bench::parseKind(typed.collective);
  const auto types = bench::parseTypes(typed.type);
  const auto ops = bench::parseOps(typed.op);
  const size_t bytes = parseSize(typed.size);
  if (types.size() > 1 || ops.size() > 1) throw Error(hetcclInvalidArgument, "a plan is for one type and op, not all");
  if (bytes > maxCount) throw Error(hetcclInvalidArgument, "--size is {} bytes; the limit is {}", bytes, maxCount);
  requireVerifiable(kind, ranks);

  checking::Call call = checking::callOfSize(kind, kind == checking::Kind::barrier ? 0 : bytes, types[0], ranks);
  call.op = ops[0];
  call.root = typed.root;
  return call;
}

}  // namespace

void explain(const Arguments& typed) {
  const Topology topology = topologyFrom(typed.topology);
  const checking::Call call = askedCall(typed, topology.size());
  const Job job = jobFor(topology, settingsWith(typed.settings));
  const Study study(job, call);
  if (!typed.html.empty()) writeFile(typed.html, pageOf({{"plan", toPicture(study)}}));
  std::cout << (typed.json ? jsonText(toJson(study)) : toText(study));
  flushResults(std::cout);
}

}  // namespace hetccl::planning
