#pragma once

#include <hetccl/hetccl.h>

#include "base/settings.hpp"

namespace hetccl {

/// Starts a meeting point in this process, which ends once its ranks have met, and returns the id that leads to it.
hetcclUniqueId makeUniqueId(const Settings& settings);

/// This process's place in a job that hetccl run, torchrun, mpirun or srun started.
struct Launch {
  hetcclUniqueId id;
  Rank rank;
  int size;
};

/// Whether a launcher, or a script in its place, has given this process a rank.
bool underLauncher();

/// On rank 0 it also starts the meeting point. Each call stands for the job's next communicator.
Launch launchFromEnvironment(const Settings& settings);

}  // namespace hetccl
