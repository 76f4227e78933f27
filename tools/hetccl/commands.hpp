// A command that fails throws: CLI::RuntimeError for a bare exit status, or anything else for its message.
#pragma once

namespace CLI {
class App;
}

namespace hetccl {

void addRunCommand(CLI::App& app);
void addBenchCommand(CLI::App& app);
void addMoeBench(CLI::App& bench);
void addPlanCommand(CLI::App& app);
void addDoctorCommand(CLI::App& app);
void addReportCommand(CLI::App& app);

namespace sweep {
struct Arguments;
}
void addSweepOptions(CLI::App& bench, sweep::Arguments& typed);

}  // namespace hetccl
