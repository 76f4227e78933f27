#include <CLI/CLI.hpp>
#include <memory>

#include "base/types.hpp"
#include "commands.hpp"
#include "planning/planning.hpp"

namespace hetccl {

void addPlanCommand(CLI::App& app) {
  CLI::App* command = app.add_subcommand("plan", "Verify a collective's plans for a topology, and show their traffic");
  const auto typed = std::make_shared<planning::Arguments>();
  command->add_option("topology", typed->topology, "A topology file, or a shorthand such as cuda:2x8,hip:1x8@4x200G")
      ->required();
  command->add_option("collective", typed->collective, "Such as allreduce (the default), allgather or alltoall");
  command->add_option("-s,--size", typed->size, "The bytes of a rank's larger buffer (default: 64M)");
  command->add_option("-d,--type", typed->type, "Such as float32 (the default), bfloat16 or int8");
  command->add_option("-o,--op", typed->op, "sum (the default), prod, max, min, avg or premulsum");
  command->add_option("-r,--root", typed->root, "A rank (default: 0)")->check(CLI::Range(0, maxRanks - 1));
  command->add_option("--set", typed->settings, "A setting, such as HETCCL_ALLTOALL=window:4; may be repeated")
      ->allow_extra_args(false);
  command->add_flag("--json", typed->json, "Write JSON, with every NIC and border rank");
  command->add_option("--html", typed->html, "Also draw the plans, as one page in this file");
  command->callback([typed] { planning::explain(*typed); });
}

}  // namespace hetccl
