#include <cassert>
#include <hetccl/hetccl.hpp>

int main() {
  const size_t count = 1000;
#include "block.cpp"
  assert(comm.size() == 2);
}
