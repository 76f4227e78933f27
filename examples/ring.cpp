// Passes a buffer in device memory to the next rank, and adds what arrived over all ranks, on one stream.
//
//   hetccl run -n 3 --devices host,opencl,host -- ./ring
#include <hetccl/hetccl.hpp>
#include <iostream>
#include <vector>

int main() try {
  const auto comm = hetccl::Communicator::fromEnvironment();
  const int next = (comm.rank() + 1) % comm.size();
  const int previous = (comm.rank() + comm.size() - 1) % comm.size();

  constexpr size_t count = 1 << 20;
  std::vector<float> values(count, static_cast<float>(comm.rank() + 1));
  const hetccl::Buffer<float> mine(comm, count);
  const hetccl::Buffer<float> theirs(comm, count);
  const hetccl::Stream stream(comm);

  comm.copy(values.data(), mine.data(), count, stream.get());
  {
    const hetccl::Group group;  // Without it, every rank would wait in its send.
    comm.send(mine.data(), count, next, stream.get());
    comm.recv(theirs.data(), count, previous, stream.get());
  }
  comm.allReduce(theirs.data(), theirs.data(), count, hetcclSum, stream.get());
  comm.copy(theirs.data(), values.data(), count, stream.get());
  comm.synchronize(stream.get());

  std::cout << "the sum on " << comm.device() << " is " << values.back() << '\n';
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
