#pragma once

#include <functional>
#include <thread>

namespace hetccl {

/// A thread that takes none of the application's signals. Linux keeps names of up to 15 characters.
std::thread startThread(const char* name, std::function<void()> body);

}  // namespace hetccl
