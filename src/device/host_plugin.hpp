#pragma once

#include <hetccl/plugin.h>

namespace hetccl {

/// The processor as a device. Its streams have no thread: the thread that enqueues a program runs it until every lane
/// awaits a flag, and the thread that raises such a flag goes on from there. A copy on the null stream is immediate.
const hetcclPlugin& hostPlugin();

/// Does a command's copy or reduction in host memory, and lowers its flag.
void runOnHost(const hetcclCommand& command);

}  // namespace hetccl
