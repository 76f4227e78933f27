// The parts of hetccl doctor. Each prints to standard output.
#pragma once

#include <string>

namespace hetccl {

/// Throws at the end if the device that the settings name does not open.
void examineMachine(bool allSettings);

/// Runs the conformance suite on a device, or on the first of a plugin's file. Returns whether no check failed.
bool examinePlugin(const std::string& nameOrPath);

/// Joins the launcher's job; rank 0 prints. `topologyFile` may be empty.
void examineJob(const std::string& topologyFile);

}  // namespace hetccl
