#include <fmt/core.h>
#include <hetccl/hetccl.h>

#include <CLI/CLI.hpp>
#include <cstdio>

#include "commands.hpp"

int main(int argc, char** argv) try {
  CLI::App app("Collective communication across accelerator vendors", "hetccl");
  app.set_version_flag("--version", fmt::format("hetccl {}.{}.{}", HETCCL_MAJOR, HETCCL_MINOR, HETCCL_PATCH));
  app.require_subcommand(1);
  hetccl::addRunCommand(app);
  hetccl::addBenchCommand(app);
  hetccl::addPlanCommand(app);
  hetccl::addDoctorCommand(app);
  hetccl::addReportCommand(app);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "hetccl: %s\n", error.what());
  return 1;
}
