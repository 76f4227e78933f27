// The arena for beside_gloo.py, which adds PyTorch's contenders through ctypes. An error ends the process.
#include <fmt/format.h>

#include <cstdio>

#include "arena.hpp"

using namespace hetccl::contest;

namespace {

auto orExit(auto work) {
  try {
    return work();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    std::_Exit(1);
  }
}

}  // namespace

/// One rank's view of the cell in hand.
struct Session {
  Session(const char* devices, const char* transports) : arena(devices, transports) {}

  Arena arena;
  const Cell* cell = nullptr;
  std::string layout;
  std::vector<Contender> contenders;
};

extern "C" {

HETCCL_API Session* arenaOpen(const char* devices, const char* transports) {
  return orExit([&] { return new Session(devices, transports); });
}

/// Returns the addresses of the cell's host buffers and its counts, as JSON.
HETCCL_API const char* arenaPrepare(Session* session, const char* collective, const char* type, size_t bytes,
                                    bool inPlace) {
  return orExit([&] {
    const Cell& cell = *(session->cell = &session->arena.prepare(collective, type, bytes, inPlace));
    session->layout = fmt::format(
        R"({{"input": {}, "output": {}, "input_count": {}, "output_count": {}, "sent": [{}], "received": [{}]}})",
        reinterpret_cast<uintptr_t>(cell.host.input), reinterpret_cast<uintptr_t>(cell.host.output),
        cell.part.inputCount, cell.part.outputCount, fmt::join(cell.part.sendCounts, ","),
        fmt::join(cell.part.recvCounts, ","));
    return session->layout.c_str();
  });
}

/// `meet`, `load` and `unload` may be null.
HETCCL_API void arenaAdd(Session* session, const char* name, void (*run)(int), void (*meet)(), void (*load)(),
                         void (*unload)()) {
  session->contenders.push_back({name, run, meet, load, unload});
}

/// Compares those that were added, and the same call through C.
HETCCL_API void arenaCompare(Session* session, double seconds) {
  orExit([&] {
    session->contenders.push_back(session->cell->hetccl("C"));
    // Gloo's barrier lets ranks go up to 0.1 ms apart.
    session->arena.compare(std::exchange(session->contenders, {}), {.batchMicroseconds = 3000, .seconds = seconds});
  });
}

HETCCL_API void arenaClose(Session* session) { delete session; }
}
