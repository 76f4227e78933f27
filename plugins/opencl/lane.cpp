#include "lane.hpp"

#include <algorithm>

#include "base/types.hpp"

namespace hetccl::opencl {
namespace {

constexpr size_t stagingBytes = 8 * MiB;
constexpr size_t stagingAlignment = 128;  ///< Also the room for a scalar, after the operands.

}  // namespace

LaneResources::LaneResources(const Reducer& reducer)
    : reducer(reducer), queue(createQueue(reducer.context(), reducer.device())), kernel(reducer.createKernel()) {
  if (!reducer.sharesMemory()) scratch = allocateSvm(reducer.context(), stagingBytes + stagingAlignment);
  check(clSetKernelArgSVMPointer(kernel.get(), 1, scratch.get()), "clSetKernelArgSVMPointer");
}

template <class Function, class... Args>
void LaneWriter::enqueue(const char* call, Function function, Args... args) {
  std::vector<cl_event> waits(waits_.size());
  std::ranges::transform(waits_, waits.begin(), &Event::get);
  cl_event event = nullptr;
  check(function(queue_, args..., waits.size(), waits.empty() ? nullptr : waits.data(), &event), call);
  last_.reset(event);
  waits_.clear();
}

void LaneWriter::waitFor(Event event) {
  if (event) waits_.push_back(std::move(event));
}

const Event& LaneWriter::end() {
  if (!waits_.empty() || !last_) enqueue("clEnqueueMarker", clEnqueueMarkerWithWaitList);
  return last_;
}

Event LaneWriter::finish() {
  Event event = share(end());
  check(clFlush(queue_), "clFlush");
  return event;
}

void LaneWriter::write(const hetcclCommand& command) {
  const hetcclWork& work = command.work;
  if (command.await) waitFor(gates_.await(command.await, resources_.reducer.context()));
  switch (command.kind) {
    case hetcclCommandNothing: break;
    case hetcclCommandCopy:
      for (void* output : std::span(work.outputs, work.outputCount)) copy(output, work.inputs[0], work.count);
      break;
    case hetcclCommandReduce:
      if (!(resources_.reducer.types() >> work.type & 1))
        throw std::runtime_error("the device cannot reduce " + std::string(dataTypes[work.type].name));
      resources_.scratch ? reduceStaged(work) : reduce(resources_.reducer.describe(work));
      break;
    case hetcclCommandRows: throw std::runtime_error("the OpenCL plugin copies no rows");
    case hetcclCommandNative: throw std::runtime_error("OpenCL has no collective library");
  }
  if (command.lower) gates_.lowerAfter(end(), command.lower, queue_, resources_.stream);
}

void LaneWriter::copy(void* to, const void* from, size_t bytes) {
  if (to != from && bytes > 0) enqueue("clEnqueueSVMMemcpy", clEnqueueSVMMemcpy, CL_FALSE, to, from, bytes);
}

void LaneWriter::reduce(const KernelWork& work) {
  if (work.count == 0) return;
  cl_kernel kernel = resources_.kernel.get();
  const Grid grid = resources_.reducer.gridFor(work);
  check(clSetKernelArg(kernel, 0, sizeof work, &work), "clSetKernelArg");
  enqueue("clEnqueueNDRangeKernel", clEnqueueNDRangeKernel, kernel, 1, nullptr, &grid.items, &grid.itemsPerGroup);
}

/// Nothing tells a user's SVM from host memory, and only a copy takes both. So every operand goes through the scratch.
void LaneWriter::reduceStaged(const hetcclWork& work) {
  std::byte* scratch = resources_.scratch.get();
  const size_t size = sizeOf(work.type);
  const size_t share = roundDown(stagingBytes / work.inputCount, stagingAlignment);
  KernelWork staged = resources_.reducer.describe(work);
  staged.outputs[0] = scratch;
  staged.outputCount = 1;
  if (staged.scalarAddress) {
    copy(scratch + stagingBytes, staged.scalarAddress, size);
    staged.scalarAddress = scratch + stagingBytes;
  }
  for (size_t at = 0; at < work.count * size; at += share) {
    const size_t bytes = std::min(share, work.count * size - at);
    for (int input = 0; input < work.inputCount; ++input) {
      staged.inputs[input] = scratch + input * share;
      copy(scratch + input * share, static_cast<const std::byte*>(work.inputs[input]) + at, bytes);
    }
    staged.count = bytes / size;
    reduce(staged);
    for (void* output : std::span(work.outputs, work.outputCount))
      copy(static_cast<std::byte*>(output) + at, scratch, bytes);
  }
}

}  // namespace hetccl::opencl
