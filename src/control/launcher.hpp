#pragma once

#include <optional>
#include <string>

#include "control/socket.hpp"

namespace hetccl::control {

/// What the program that started this process says about the job, through the environment.
struct Launcher {
  std::string name;
  pid_t process = 0;  ///< The one that gave this process its rank.

  Rank rank = 0;
  int size = 0;
  bool oneMachine = true;  ///< Unless it says otherwise.
  std::string firstHost;   ///< Rank 0's, if it says.
  std::string job;         ///< Its names for the job, the same on every machine. May be empty.

  /// The same in all ranks of a job on one machine, and different in any other job that runs there.
  std::string localJob() const;
};

/// The innermost one, such as torchrun under srun. Throws if its variables make no sense.
std::optional<Launcher> findLauncher();

/// 0 if the process is gone.
pid_t parentProcess(pid_t process);

/// HOST, HOST:PORT, an IPv6 address, or [ADDRESS]:PORT.
Address parseRoot(std::string_view text);

/// By its spelling alone: a machine's own name often resolves to loopback there, and to something else elsewhere.
bool namesLoopback(const std::string& host);

/// "node03" for "node[03-07,11],other".
std::string firstSlurmHost(std::string_view list);

}  // namespace hetccl::control
