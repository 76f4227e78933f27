// Goes on after losing a rank. Rank 0 leaves in the middle of the job, as it would on notice that its machine is about
// to be taken away. The others get an error, shrink the communicator, and repeat the step.
//
//   hetccl run -n 4 -- ./shrink
//
// A rank that is killed looks the same to them, but most launchers then end the whole job.
#include <hetccl/hetccl.hpp>
#include <iostream>

int main() try {
  auto comm = hetccl::Communicator::fromEnvironment();
  const int lost = 0;  // All survivors must name the same ranks. A real job hears of them from its scheduler.
  const bool leaves = comm.rank() == lost;
  bool shrunk = false;

  for (int step = 0; step < 6;) {
    if (leaves && step == 3) return 0;
    try {
      const int one = 1;
      int sum = 0;
      comm.allReduce(&one, &sum, 1);
      comm.synchronize();
      if (comm.rank() == 0) std::cout << "step " << step << ": " << sum << " ranks" << std::endl;
      ++step;
    } catch (const hetccl::Exception& error) {
      if (std::exchange(shrunk, true)) throw;
      std::cerr << error.what() << '\n';
      comm = comm.shrink({lost}, HETCCL_SHRINK_ABORT);
      // A step may have ended on some ranks and failed on others, so all go back to the earliest.
      comm.allReduce(&step, &step, 1, hetcclMin);
      comm.synchronize();
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
