#include "device.hpp"

#include <CL/cl_ext.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <future>

#include "base/backoff.hpp"
#include "device/program.hpp"

namespace hetccl::opencl {
namespace {

constexpr std::chrono::microseconds longestProbe{500};

/// Calls a function that lists objects, once for their number and once for them.
template <class T, class List>
std::vector<T> listOf(List list) {
  cl_uint count = 0;
  if (list(0, nullptr, &count) != CL_SUCCESS || count == 0) return {};
  std::vector<T> all(count);
  check(list(count, all.data(), nullptr), "listing platforms and devices");
  return all;
}

/// The threads that a driver starts inside `function` will not preempt whoever wakes them. Those of a driver for
/// processors share our cores, and would only run into the lock that their waker still holds.
template <class Function>
auto withPatientThreads(Function function) {
  const auto inBatchPolicy = [&] {
    const sched_param noPriority{};
    if (sched_getscheduler(0) == SCHED_OTHER) sched_setscheduler(0, SCHED_BATCH, &noPriority);
    return function();
  };
  return std::async(std::launch::async, inBatchPolicy).get();
}

Context createContext(cl_device_id device) {
  const auto platform = infoOf<cl_platform_id>(clGetDeviceInfo, device, CL_DEVICE_PLATFORM);
  const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM, reinterpret_cast<cl_context_properties>(platform),
                                              0};
  const auto make = [&] {
    return create<Context>("clCreateContext", clCreateContext, properties, 1, &device, nullptr, nullptr);
  };
  return isProcessor(device) ? withPatientThreads(make) : make();
}

}  // namespace

const std::vector<cl_device_id>& usableDevices() {
  static const std::vector<cl_device_id> usable = withPatientThreads([] {
    std::vector<cl_device_id> found;
    for (cl_platform_id platform : listOf<cl_platform_id>(clGetPlatformIDs)) {
      const auto list = [&](cl_uint room, cl_device_id* devices, cl_uint* count) {
        return clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, room, devices, count);
      };
      for (cl_device_id device : listOf<cl_device_id>(list))
        if (infoOf<cl_bitfield>(clGetDeviceInfo, device, CL_DEVICE_SVM_CAPABILITIES)) found.push_back(device);
    }
    return found;
  });
  return usable;
}

OpenClDevice::OpenClDevice(cl_device_id device, bool alwaysStage)
    : device_(device),
      alwaysStage_(alwaysStage),
      context_(createContext(device)),
      defaultQueue_(createQueue(context_.get(), device)),
      allocations_(context_.get(), device) {
  loadKernel();
}

/// Drivers finish compiling a kernel when it first runs, which must not be in the middle of an operation.
void OpenClDevice::loadKernel() {
  int32_t value = 0;
  void* operand = &value;
  const hetcclCommand command{.kind = hetcclCommandReduce,
                              .work = {.inputs = &operand,
                                       .outputs = &operand,
                                       .inputCount = 1,
                                       .outputCount = 1,
                                       .count = 1,
                                       .type = hetcclInt32,
                                       .scaledInput = -1}};
  const hetcclLane lane{&command, 1};
  launch({.lanes = &lane, .laneCount = 1}, nullptr);
  check(clFinish(defaultQueue_.get()), "the first run of the reduce kernel");
}

hetcclDeviceInfo OpenClDevice::info() const {
  const Reducer& reducer = reducers_.front();
  hetcclDeviceInfo info{.hostMemory = 0, .reduceTypes = reducer.types(), .launches = 1, .lacksDefaultStream = 1};
  const auto model = infoOf<std::array<char, 1024>>(clGetDeviceInfo, device_, CL_DEVICE_NAME);
  std::copy_n(model.data(), sizeof info.model - 1, info.model);
  const auto pci = infoOf<cl_device_pci_bus_info_khr>(clGetDeviceInfo, device_, CL_DEVICE_PCI_BUS_INFO_KHR);
  if (pci.pci_domain || pci.pci_bus || pci.pci_device)
    std::snprintf(info.pciAddress, sizeof info.pciAddress, "%04x:%02x:%02x.%x", pci.pci_domain, pci.pci_bus & 0xff,
                  pci.pci_device & 0x1f, pci.pci_function & 7);
  return info;
}

cl_command_queue OpenClDevice::queueOf(hetcclStream_t stream) const {
  return stream ? static_cast<cl_command_queue>(stream) : defaultQueue_.get();
}

hetcclStream_t OpenClDevice::createStream() { return createQueue(context_.get(), device_).release(); }

void OpenClDevice::destroyStream(hetcclStream_t stream) {
  const Queue queue(static_cast<cl_command_queue>(stream));
  const std::lock_guard lock(mutex_);
  probes_.erase(queue.get());
}

/// OpenCL cannot say whether a queue is empty, only whether a marker has passed through it. An earlier query's marker
/// says nothing of what the user has enqueued since, so each query that may succeed gives a new one a moment to pass.
bool OpenClDevice::idle(hetcclStream_t stream) {
  cl_command_queue queue = queueOf(stream);
  gates_->checkCommands();
  if (gates_->lowering(queue)) return false;
  std::unique_lock lock(mutex_);
  if (const auto earlier = probes_.find(queue); earlier != probes_.end()) {
    if (!hasEnded(earlier->second)) return false;
    probes_.erase(earlier);
  }
  lock.unlock();

  Event probe = mark(queue);
  for (Backoff backoff(0); !hasEnded(probe) && backoff.waited() < longestProbe;) backoff.pause();
  const cl_int status = executionStatus(probe);
  check(std::min(status, CL_SUCCESS), "an earlier command");
  if (status == CL_COMPLETE) return true;
  lock.lock();
  probes_[queue] = std::move(probe);
  return false;
}

const Reducer& OpenClDevice::reducerFor(cl_command_queue queue) {
  const auto context = infoOf<cl_context>(clGetCommandQueueInfo, queue, CL_QUEUE_CONTEXT);
  if (!context) throw std::runtime_error("the stream is not an OpenCL queue");
  if (infoOf<cl_device_id>(clGetCommandQueueInfo, queue, CL_QUEUE_DEVICE) != device_)
    throw std::runtime_error("the queue belongs to another OpenCL device than HETCCL_DEVICE names");
  if (infoOf<cl_bitfield>(clGetCommandQueueInfo, queue, CL_QUEUE_PROPERTIES) & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE)
    throw std::runtime_error("the queue runs out of order: create it without CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE");

  const std::lock_guard lock(mutex_);
  const auto known = std::ranges::find(reducers_, context, &Reducer::context);
  return known != reducers_.end() ? *known : reducers_.emplace_back(context, device_, alwaysStage_);
}

/// Resources that the same stream used last are as good as idle, since its programs run one after the other.
OpenClDevice::Claim OpenClDevice::claimLane(const Reducer& reducer, cl_command_queue stream) {
  const std::lock_guard lock(mutex_);
  const auto available = std::ranges::find_if(lanes_, [&](const LaneResources& lane) {
    return &lane.reducer == &reducer && !lane.claimed && (lane.stream == stream || hasEnded(lane.lastUse));
  });
  LaneResources& lane = available != lanes_.end() ? *available : lanes_.emplace_back(reducer);
  lane.claimed = true;
  lane.stream = stream;
  return {&lane, [this](LaneResources* claimed) {
            const std::lock_guard again(mutex_);
            claimed->claimed = false;
          }};
}

void OpenClDevice::launch(const hetcclProgram& program, hetcclStream_t stream) {
  if (program.laneCount == 0) return;
  cl_command_queue queue = queueOf(stream);
  const Reducer& reducer = reducerFor(queue);
  const auto used =
      reducer.sharesMemory() ? std::vector<const void*>() : allocations_.prepare(program, reducer.context());

  const Event fork = program.laneCount > 1 ? mark(queue) : nullptr;
  std::vector<Claim> claims;
  std::vector<LaneWriter> writers;
  for (const hetcclLane& lane : lanesOf(program)) {
    const bool first = writers.empty();
    LaneResources& resources = *claims.emplace_back(claimLane(reducer, queue));
    LaneWriter& writer = writers.emplace_back(resources, *gates_, first ? queue : resources.queue.get());
    if (!first) writer.waitFor(share(fork));
    try {
      for (const hetcclCommand& command : commandsOf(lane)) writer.write(command);
    } catch (...) {
      resources.lastUse = writer.finish();  // What was enqueued still runs, so no other stream may queue behind it.
      throw;
    }
    if (first) continue;
    resources.lastUse = writer.finish();
    writers.front().waitFor(share(resources.lastUse));
  }
  claims.front()->lastUse = writers.front().finish();
  allocations_.hold(used, claims.front()->lastUse);
}

}  // namespace hetccl::opencl
