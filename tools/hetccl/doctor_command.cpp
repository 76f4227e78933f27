#include <CLI/CLI.hpp>
#include <memory>

#include "base/error.hpp"
#include "commands.hpp"
#include "control/invitation.hpp"
#include "doctor/doctor.hpp"

namespace hetccl {

void addDoctorCommand(CLI::App& app) {
  struct Arguments {
    bool allSettings = false;
    std::string plugin;
    std::string topologyFile;
  };
  const auto typed = std::make_shared<Arguments>();
  CLI::App* command =
      app.add_subcommand("doctor", "Show devices, NICs and settings; under a launcher, the job's paths");
  auto* all = command->add_flag("--all-settings", typed->allSettings, "List every setting, with its meaning");
  auto* plugin = command->add_option("--check-plugin", typed->plugin,
                                     "Run the conformance suite on a plugin's name or file, or on a device");
  auto* save =
      command->add_option("--save-topology", typed->topologyFile, "Under a launcher: write the job's topology");
  plugin->excludes(all, save);
  all->excludes(save);

  command->callback([typed, plugin] {
    if (*plugin) {
      if (!examinePlugin(typed->plugin)) throw CLI::RuntimeError(1);
    } else if (underLauncher() && !typed->allSettings) {
      examineJob(typed->topologyFile);
    } else if (typed->topologyFile.empty()) {
      examineMachine(typed->allSettings);
    } else {
      throw Error(hetcclInvalidUsage,
                  "--save-topology needs a job: start it with hetccl run, torchrun, mpirun or srun");
    }
  });
}

}  // namespace hetccl
