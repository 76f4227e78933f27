// A rank that times hetccl's C interface beside the MPI that it was built with. bench.py starts it.
//
// usage: mpiexec ... beside-NAME DEVICES TRANSPORTS SECONDS COLLECTIVE TYPE BYTES [COLLECTIVE TYPE BYTES]...
#include <mpi.h>

#include <cstdio>
#include <filesystem>

#include "arena.hpp"
#include "device/host_reduce.hpp"

namespace hetccl::contest {
namespace {

using checking::Kind;

MPI_Datatype mpiTypeOf(hetcclDataType_t type) {
  switch (type) {
    case hetcclInt32: return MPI_INT32_T;
    case hetcclInt64: return MPI_INT64_T;
    case hetcclFloat32: return MPI_FLOAT;
    case hetcclFloat64: return MPI_DOUBLE;
    case hetcclBfloat16: return MPI_UINT16_T;
    default: throw std::invalid_argument("the type must be int32, int64, bfloat16, float32 or float64");
  }
}

/// MPI has no bfloat16, so it borrows hetccl's vectorised sum.
MPI_Op bfloat16Sum() {
  static MPI_Op sum = [] {
    const auto add = [](void* terms, void* sums, int* count, MPI_Datatype*) {
      const void* inputs[] = {terms, sums};
      const hetcclWork work{.inputs = inputs,
                            .outputs = &sums,
                            .inputCount = 2,
                            .outputCount = 1,
                            .count = static_cast<size_t>(*count),
                            .type = hetcclBfloat16,
                            .op = hetcclSum,
                            .scaledInput = -1};
      hostReducer(hetcclBfloat16, hetcclSum)(work, -1);
    };
    MPI_Op made = MPI_OP_NULL;
    MPI_Op_create(add, /*commute=*/1, &made);
    return made;
  }();
  return sum;
}

/// A part, as MPI issues it.
class MpiPart {
public:
  explicit MpiPart(const checking::Part& part)
      : part_(part),
        type_(mpiTypeOf(part.call.type)),
        sum_(part.call.type == hetcclBfloat16 ? bfloat16Sum() : MPI_SUM),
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
      case Kind::allReduce: return MPI_Allreduce(in, out, count, type_, sum_, world);
      case Kind::reduce: return MPI_Reduce(in, out, count, type_, sum_, root, world);
      case Kind::reduceScatter: return MPI_Reduce_scatter_block(in, out, count, type_, sum_, world);
      case Kind::reduceScatterv: return MPI_Reduce_scatter(in, out, sendCounts_.data(), type_, sum_, world);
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
  const checking::Part& part_;
  MPI_Datatype type_;
  MPI_Op sum_;
  std::vector<int> sendCounts_, sendOffsets_, recvCounts_, recvOffsets_;
};

/// MPI takes host memory only, so a device's data is copied out before each call and back after it.
Contender mpiOn(const Cell& cell) {
  Contender mpi = cell.hetccl("peer");
  mpi.meet = [] { MPI_Barrier(MPI_COMM_WORLD); };
  mpi.run = [&cell, part = MpiPart(cell.part)](int calls) {
    for (int done = 0; done < calls; ++done) {
      cell.queueCopy(cell.device.input, cell.host.input, cell.inputBytes);
      cell.finish();
      part.issue(cell.host.input, cell.host.output);
      cell.queueCopy(cell.host.output, cell.device.output, cell.bytesWritten);
    }
    cell.finish();
  };
  return mpi;
}

/// hetccl chooses Reno on loopback. No MPI has a setting for that, so a tuned one gets it from outside.
void giveMpiReno(int ranks) {
  std::vector<int> sent(ranks), received(ranks);
  MPI_Alltoall(sent.data(), 1, MPI_INT, received.data(), 1, MPI_INT, MPI_COMM_WORLD);  // It connects on first use.
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    useReno(std::stoi(entry.path().filename()));
  }
}

void timeCells(const std::vector<std::string>& arguments) {
  if (arguments.empty() || arguments.size() % 3 != 0) throw std::invalid_argument("arguments come in threes");
  Arena arena(arguments[0], arguments[1]);
  const Schedule schedule{.batchMicroseconds = 1000, .seconds = std::stod(arguments[2])};
  for (size_t at = 3; at < arguments.size(); at += 3) {
    const bool inPlace = arguments[at] == "broadcast";  // MPI knows no other way.
    const Cell& cell = arena.prepare(arguments[at], arguments[at + 1], std::stoul(arguments[at + 2]), inPlace);
    if (std::getenv("BESIDE_MPI_RENO")) giveMpiReno(cell.part.ranks);
    arena.compare({cell.hetccl("hetccl"), mpiOn(cell)}, schedule);
  }
}

}  // namespace
}  // namespace hetccl::contest

int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  try {
    hetccl::contest::timeCells({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  return MPI_Finalize();
}
