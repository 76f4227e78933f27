#include "reducer.hpp"

#include <algorithm>

#include "base/types.hpp"

namespace hetccl::opencl {
namespace {

constexpr size_t blockElements = 16;
constexpr size_t bytesPerProcessorItem = 256 * KiB;

constexpr uint32_t integerTypes = (1U << hetcclFloat16) - 1;
constexpr uint32_t typesCombinedInFloat32 = ((1U << hetcclNumTypes) - 1) & ~integerTypes & ~(1U << hetcclFloat64);

bool hasAll(cl_device_id device, cl_device_info property, cl_bitfield wanted) {
  return (infoOf<cl_bitfield>(clGetDeviceInfo, device, property) & wanted) == wanted;
}

}  // namespace

Reducer::Reducer(cl_context context, cl_device_id device, bool alwaysStage)
    : device_(device), processor_(isProcessor(device)) {
  check(clRetainContext(context), "clRetainContext");
  context_.reset(context);
  sharesMemory_ =
      !alwaysStage && (hasAll(device, CL_DEVICE_SVM_CAPABILITIES, CL_DEVICE_SVM_FINE_GRAIN_SYSTEM) ||
                       (processor_ && infoOf<cl_bool>(clGetDeviceInfo, device, CL_DEVICE_HOST_UNIFIED_MEMORY)));

  constexpr cl_device_fp_config ieee = CL_FP_DENORM | CL_FP_INF_NAN | CL_FP_ROUND_TO_NEAREST;
  std::string options = "-w";
  types_ = integerTypes;
  if (hasAll(device, CL_DEVICE_SINGLE_FP_CONFIG, ieee | CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT)) {
    types_ |= typesCombinedInFloat32;
    options += " -cl-fp32-correctly-rounded-divide-sqrt";
  }
  if (hasAll(device, CL_DEVICE_DOUBLE_FP_CONFIG, ieee)) {
    types_ |= 1U << hetcclFloat64;
    options += " -DWITH_FLOAT64";
  }
  build(options);

  // One size of group: drivers for processors compile the kernel again for each.
  if (processor_) return;
  check(clGetKernelWorkGroupInfo(createKernel().get(), device, CL_KERNEL_WORK_GROUP_SIZE, sizeof itemsPerGroup_,
                                 &itemsPerGroup_, nullptr),
        "clGetKernelWorkGroupInfo");
  itemsPerGroup_ = std::min<size_t>(itemsPerGroup_, 64);
}

void Reducer::build(const std::string& options) {
  const char* source =
#include "reduce.cl.inc"
      ;
  program_ = create<Program>("clCreateProgramWithSource", clCreateProgramWithSource, context(), 1, &source, nullptr);
  if (clBuildProgram(program_.get(), 1, &device_, options.c_str(), nullptr, nullptr) == CL_SUCCESS) return;
  size_t bytes = 0;
  clGetProgramBuildInfo(program_.get(), device_, CL_PROGRAM_BUILD_LOG, 0, nullptr, &bytes);
  std::string log(bytes, '\0');
  clGetProgramBuildInfo(program_.get(), device_, CL_PROGRAM_BUILD_LOG, bytes, log.data(), nullptr);
  throw std::runtime_error("the driver cannot build the reduce kernel: " + log);
}

Kernel Reducer::createKernel() const {
  return create<Kernel>("clCreateKernel", clCreateKernel, program_.get(), "reduce");
}

KernelWork Reducer::describe(const hetcclWork& work) const {
  KernelWork described{
      .count = work.count,
      .blocksPerItem = processor_ ? bytesPerProcessorItem / sizeOf(work.type) / blockElements : 1,
      .scalar = work.scalar,
      .scalarAddress = work.scaledInput >= 0 ? work.deviceScalar : nullptr,
      .inputCount = work.inputCount,
      .outputCount = work.outputCount,
      .type = work.type,
      .op = work.op,
      .divisor = work.divisor,
      .scaledInput = work.scaledInput,
  };
  std::copy_n(work.inputs, work.inputCount, described.inputs);
  std::copy_n(work.outputs, work.outputCount, described.outputs);
  return described;
}

Grid Reducer::gridFor(const KernelWork& work) const {
  return {roundUp(divideUp(work.count, work.blocksPerItem * blockElements), itemsPerGroup_), itemsPerGroup_};
}

}  // namespace hetccl::opencl
