#pragma once

#include <hetccl/plugin.h>

#include "handles.hpp"

namespace hetccl::opencl {

/// As Work in reduce.cl.
struct KernelWork {
  const void* inputs[HETCCL_MAX_OPERANDS];
  void* outputs[HETCCL_MAX_OPERANDS];
  cl_ulong count;
  cl_ulong blocksPerItem;
  cl_ulong scalar;
  const void* scalarAddress;
  cl_int inputCount, outputCount, type, op, divisor, scaledInput;
};

struct Grid {
  size_t items;
  size_t itemsPerGroup;
};

/// The reduce kernel, built for one device in one context.
class Reducer {
public:
  /// With `alwaysStage`, every device is treated as one with memory of its own.
  Reducer(cl_context context, cl_device_id device, bool alwaysStage);

  cl_context context() const { return context_.get(); }
  cl_device_id device() const { return device_; }
  /// Those that the device computes exactly as plugin.h asks: a bit for each hetcclDataType_t.
  uint32_t types() const { return types_; }
  /// Whether kernels reach all of the process's memory, so that nothing needs staging.
  bool sharesMemory() const { return sharesMemory_; }

  /// A kernel holds its arguments, so each thread needs its own.
  Kernel createKernel() const;
  KernelWork describe(const hetcclWork& work) const;
  Grid gridFor(const KernelWork& work) const;

private:
  void build(const std::string& options);

  Context context_;
  cl_device_id device_;
  bool processor_;
  bool sharesMemory_;
  uint32_t types_ = 0;
  Program program_;
  size_t itemsPerGroup_ = 1;
};

}  // namespace hetccl::opencl
