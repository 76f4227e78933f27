// Times one collective in hetccl and in the MPI that this program was built with, beside a memcpy of the same size.
// A machine's speed drifts within seconds, so the three take turns in short batches, on the same buffers and clock.
//
// usage: mpiexec ... beside-NAME COLLECTIVE TYPE SECONDS_FOR_EACH_SIZE BYTES...      (compare.py does this)
#include <fmt/format.h>
#include <mpi.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <hetccl/hetccl.hpp>
#include <span>

#include "bench/options.hpp"
#include "check/pattern.hpp"

namespace {

using namespace hetccl;
using checking::Kind;

/// A part, as MPI issues it.
class MpiPart {
public:
  explicit MpiPart(const checking::Part& part)
      : part_(part),
        type_(typeOf(part.call.type)),
        sendCounts_(part.sendCounts.begin(), part.sendCounts.end()),
        sendOffsets_(part.sendOffsets.begin(), part.sendOffsets.end()),
        recvCounts_(part.recvCounts.begin(), part.recvCounts.end()),
        recvOffsets_(part.recvOffsets.begin(), part.recvOffsets.end()) {}

  int issue(std::byte* in, std::byte* out) const {
    const int count = static_cast<int>(part_.call.count);
    const Rank root = part_.call.root;
    const Rank rank = part_.rank;
    MPI_Comm world = MPI_COMM_WORLD;
    switch (part_.call.kind) {
      case Kind::allReduce: return MPI_Allreduce(in, out, count, type_, MPI_SUM, world);
      case Kind::reduce: return MPI_Reduce(in, out, count, type_, MPI_SUM, root, world);
      case Kind::reduceScatter: return MPI_Reduce_scatter_block(in, out, count, type_, MPI_SUM, world);
      case Kind::reduceScatterv: return MPI_Reduce_scatter(in, out, sendCounts_.data(), type_, MPI_SUM, world);
      case Kind::broadcast: return MPI_Bcast(out, count, type_, root, world);
      case Kind::allGather: return MPI_Allgather(in, count, type_, out, count, type_, world);
      case Kind::allGatherv:
        return MPI_Allgatherv(in, recvCounts_[rank], type_, out, recvCounts_.data(), recvOffsets_.data(), type_, world);
      case Kind::gather: return MPI_Gather(in, count, type_, out, count, type_, root, world);
      case Kind::scatter: return MPI_Scatter(in, count, type_, out, count, type_, root, world);
      case Kind::alltoAll: return MPI_Alltoall(in, count, type_, out, count, type_, world);
      case Kind::alltoAllv:
        return MPI_Alltoallv(in, sendCounts_.data(), sendOffsets_.data(), type_, out, recvCounts_.data(),
                             recvOffsets_.data(), type_, world);
      case Kind::barrier: return MPI_Barrier(world);
      case Kind::sendRecv:
        return MPI_Sendrecv(in, count, type_, (rank + 1) % part_.ranks, 0, out, count, type_, part_.result[0].source, 0,
                            world, MPI_STATUS_IGNORE);
      case Kind::pingPong:
        if (part_.result.empty()) return MPI_SUCCESS;
        if (rank % 2 == 0) MPI_Send(in, count, type_, rank + 1, 0, world);
        MPI_Recv(out, count, type_, rank ^ 1, 0, world, MPI_STATUS_IGNORE);
        return rank % 2 == 0 ? MPI_SUCCESS : MPI_Send(in, count, type_, rank - 1, 0, world);
    }
    return MPI_ERR_OTHER;
  }

private:
  static MPI_Datatype typeOf(hetcclDataType_t type) {
    switch (type) {
      case hetcclInt32: return MPI_INT32_T;
      case hetcclInt64: return MPI_INT64_T;
      case hetcclFloat32: return MPI_FLOAT;
      case hetcclFloat64: return MPI_DOUBLE;
      default: throw std::invalid_argument("the type must be int32, int64, float32 or float64");
    }
  }

  const checking::Part& part_;
  MPI_Datatype type_;
  std::vector<int> sendCounts_, sendOffsets_, recvCounts_, recvOffsets_;
};

struct Contender {
  std::string_view name;
  std::function<void()> meet;
  std::function<void(int)> run;  ///< So many calls.
  int calls = 1;                 ///< In one batch.
  std::vector<double> times;     ///< Of each batch: the slowest rank's microseconds for one call.
};

double now() { return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count(); }

double slowest(double mine) {
  MPI_Allreduce(MPI_IN_PLACE, &mine, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
  return mine;
}

double timeBatch(const Contender& contender) {
  if (contender.calls > 1) contender.run(1);  // The last contender's turn has cooled its caches.
  contender.meet();
  const double start = now();
  contender.run(contender.calls);
  const double seconds = now() - start;
  // A rank that waited in the other library's way might keep a core from one that is still at work.
  contender.meet();
  return slowest(seconds) / contender.calls * 1e6;
}

/// Long enough that reading the clock and leaving the barrier do not count.
void sizeBatch(Contender& contender) {
  constexpr double batchMicroseconds = 1000;
  for (int attempt = 0; attempt < 3; ++attempt) {
    contender.calls = static_cast<int>(std::clamp(batchMicroseconds / timeBatch(contender), 1.0, 100'000.0));
  }
}

void takeTurns(std::span<Contender> contenders, double seconds) {
  constexpr int leastRounds = 5;
  for (Contender& contender : contenders) sizeBatch(contender);
  const double end = now() + seconds;
  for (int round = 0; round < leastRounds || slowest(end - now()) > 0; ++round) {
    for (size_t turn = 0; turn < contenders.size(); ++turn) {
      Contender& contender = contenders[round % 2 ? contenders.size() - 1 - turn : turn];
      contender.times.push_back(timeBatch(contender));
    }
  }
}

void compare(const Communicator& comm, const checking::Call& call, size_t bytes, double seconds, std::byte* input,
             std::byte* output) {
  const checking::Part part(call, comm.rank(), comm.size());
  const MpiPart mpiPart(part);
  hetcclComm_t handle = comm.get();
  std::byte* source = call.kind == Kind::broadcast ? output : input;  // MPI broadcasts only in place.
  const auto repeat = [](auto once) {
    return [once](int calls) {
      for (int done = 0; done < calls; ++done) once();
    };
  };
  const auto copy = [=] {
    std::memcpy(output, input, bytes);
    asm volatile("" ::: "memory");
  };
  const auto meetInHetccl = [&] { comm.barrier(); };
  std::array<Contender, 3> contenders = {{
      {"hetccl", meetInHetccl, repeat([&] { check(part.issue(source, output, call.op, handle, nullptr), handle); })},
      {"mpi", [] { MPI_Barrier(MPI_COMM_WORLD); }, repeat([&] { mpiPart.issue(source, output); })},
      {"memcpy", meetInHetccl, repeat(copy)},
  }};

  const checking::Pattern pattern(call, part.ranks, bytes);
  pattern.writeInput(part, input);
  takeTurns(contenders, seconds);
  for (const Contender& contender : std::span(contenders).first(2)) {
    std::memset(output, 0xa5, bytes);
    if (source == output) pattern.writeInput(part, source);
    contender.run(1);
    if (const size_t wrong = pattern.countWrong(part, output)) {
      throw std::runtime_error(fmt::format("{}: {} has {} wrong elements", call.describe(), contender.name, wrong));
    }
  }

  if (part.rank != 0) return;
  fmt::print(R"({{"bytes": {})", bytes);
  for (const Contender& contender : contenders) {
    fmt::print(R"(, "{}": [{:.5g}])", contender.name, fmt::join(contender.times, ","));
  }
  fmt::print("}}\n");
}

Communicator joinMpiJob() {
  int rank = 0;
  int size = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  hetcclUniqueId id = rank == 0 ? uniqueId() : hetcclUniqueId{};
  MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, MPI_COMM_WORLD);
  return {id, rank, size, {{"HETCCL_DEVICE", "host"}}};
}

void compareAll(const std::vector<std::string>& arguments) {
  if (arguments.size() < 4) throw std::invalid_argument("expected COLLECTIVE TYPE SECONDS BYTES...");
  const Kind kind = bench::parseKind(arguments[0]);
  const hetcclDataType_t type = bench::parseTypes(arguments[1]).front();
  const Communicator comm = joinMpiJob();
  for (const std::string& size : std::span(arguments).subspan(3)) {
    constexpr size_t page = 4096;
    const size_t bytes = std::stoul(size);
    const auto allocate = [&] {
      return std::unique_ptr<void, void (*)(void*)>(std::aligned_alloc(page, roundUp(bytes + 1, page)), std::free);
    };
    const auto input = allocate();
    const auto output = allocate();
    if (!input || !output) throw std::bad_alloc();
    std::memset(input.get(), 0, bytes);  // Untouched pages would all be one page to memcpy.
    compare(comm, checking::callOfSize(kind, bytes, type, comm.size()), bytes, std::stod(arguments[2]),
            static_cast<std::byte*>(input.get()), static_cast<std::byte*>(output.get()));
  }
}

}  // namespace

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  try {
    compareAll({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  return MPI_Finalize();
}
