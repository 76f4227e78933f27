// usage: shaped-calls hetccl|mpi REPEATS COLLECTIVE=COUNT[,COUNT...]...
// One rank of a benchmark: makes each call on float32, checks every result, and prints its own times as a line of JSON.

#include <fmt/format.h>
#include <mpi.h>

#include <chrono>
#include <functional>
#include <hetccl/hetccl.hpp>
#include <span>
#include <sstream>

#include "bench/options.hpp"
#include "check/pattern.hpp"

namespace {

using namespace hetccl;
using checking::Kind;
using checking::Part;

struct Library {
  int rank;
  int ranks;
  std::function<void()> barrier;
  std::function<void(const Part&, const void*, void*)> issue;
};

/// MPI aborts on its errors.
void issueWithMpi(const Part& part, const void* input, void* output) {
  const auto count = static_cast<int>(part.call.count);
  const auto ints = [](const std::vector<size_t>& values) { return std::vector<int>(values.begin(), values.end()); };
  MPI_Comm world = MPI_COMM_WORLD;
  switch (part.call.kind) {
    case Kind::allReduce: MPI_Allreduce(input, output, count, MPI_FLOAT, MPI_SUM, world); break;
    case Kind::reduceScatter: MPI_Reduce_scatter_block(input, output, count, MPI_FLOAT, MPI_SUM, world); break;
    case Kind::allGather: MPI_Allgather(input, count, MPI_FLOAT, output, count, MPI_FLOAT, world); break;
    case Kind::alltoAll: MPI_Alltoall(input, count, MPI_FLOAT, output, count, MPI_FLOAT, world); break;
    case Kind::alltoAllv:
      MPI_Alltoallv(input, ints(part.sendCounts).data(), ints(part.sendOffsets).data(), MPI_FLOAT, output,
                    ints(part.recvCounts).data(), ints(part.recvOffsets).data(), MPI_FLOAT, world);
      break;
    default: throw std::invalid_argument("this benchmark has no " + part.call.describe());
  }
}

checking::Call parseCall(const std::string& text) {
  std::istringstream words(text);
  std::string word;
  std::getline(words, word, '=');
  checking::Call call{.kind = bench::parseKind(word)};
  while (std::getline(words, word, ',')) call.counts.push_back(std::stoul(word));
  if (call.kind != Kind::alltoAllv) call.count = std::exchange(call.counts, {}).at(0);
  return call;
}

std::string timeCall(const Library& library, const checking::Call& call, int repeats) {
  const Part part(call, library.rank, library.ranks);
  std::vector<std::byte> input(part.inputCount * sizeof(float));
  std::vector<std::byte> output(part.outputCount * sizeof(float));
  std::vector<double> seconds;
  for (int repeat = 0; repeat < repeats; ++repeat) {
    const checking::Pattern pattern(call, library.ranks, repeat);
    pattern.writeInput(part, input.data());
    library.barrier();
    const auto start = std::chrono::steady_clock::now();
    library.issue(part, input.data(), output.data());
    seconds.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    library.barrier();  // Checking would take the cores from ranks that are still at work.
    if (pattern.countWrong(part, output.data()) > 0) throw std::runtime_error("wrong result of " + call.describe());
  }
  return fmt::format("[{}]", fmt::join(seconds, ","));
}

void timeCalls(const Library& library, std::span<char*> arguments) {
  std::vector<std::string> times;
  for (const char* call : arguments.subspan(1)) {
    times.push_back(timeCall(library, parseCall(call), std::stoi(arguments[0])));
  }
  fmt::print("[{}]\n", fmt::join(times, ","));
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4) throw std::invalid_argument("usage: shaped-calls hetccl|mpi REPEATS COLLECTIVE=COUNT[,COUNT...]...");
  const std::span arguments(argv + 2, argv + argc);
  if (std::string_view(argv[1]) == "mpi") {
    Library mpi{.barrier = [] { MPI_Barrier(MPI_COMM_WORLD); }, .issue = issueWithMpi};
    MPI_Init(nullptr, nullptr);
    MPI_Comm_rank(MPI_COMM_WORLD, &mpi.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &mpi.ranks);
    timeCalls(mpi, arguments);
    return MPI_Finalize();
  }
  const auto comm = Communicator::fromEnvironment();
  const auto issue = [&](const Part& part, const void* input, void* output) {
    comm.check(part.issue(input, output, hetcclSum, comm.get(), nullptr));
  };
  timeCalls({comm.rank(), comm.size(), [&] { comm.barrier(); }, issue}, arguments);
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "shaped-calls: %s\n", error.what());
  return 1;
}
