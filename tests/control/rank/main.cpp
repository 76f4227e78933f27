// A rank for real launchers to start. It makes two communicators, and checks that all ranks have its argument.
#include <cstdio>

#include "control/control.hpp"
#include "control/invitation.hpp"

int main(int, char** argv) try {
  using namespace hetccl;
  const Settings settings = Settings::fromEnvironment();
  setLogLevel(settings.logLevel);
  for (int round = 0; round < 2; ++round) {
    const Launch launch = launchFromEnvironment(settings);
    Failure failure;
    Control control(launch.id, launch.rank, launch.size, "host", settings, failure);
    for (const std::string& other : control.allGather(argv[1])) {
      if (other != argv[1]) return 2;
    }
    if (round == 1 && launch.rank == 0) fmt::print("{} ranks at {}\n", launch.size, control.address());
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
