#pragma once

#include <CL/cl.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <type_traits>

namespace hetccl::opencl {

inline void check(cl_int code, const char* call) {
  if (code != CL_SUCCESS) throw std::runtime_error(std::string(call) + " gave OpenCL error " + std::to_string(code));
}

template <auto Release>
struct Releaser {
  void operator()(auto* handle) const { Release(handle); }
};
template <class Handle, auto Release>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<Release>>;

using Context = Owned<cl_context, clReleaseContext>;
using Queue = Owned<cl_command_queue, clReleaseCommandQueue>;
using Event = Owned<cl_event, clReleaseEvent>;
using Program = Owned<cl_program, clReleaseProgram>;
using Kernel = Owned<cl_kernel, clReleaseKernel>;

/// Calls one of the clCreate functions, whose last argument is the error.
template <class Result, class Function, class... Args>
Result create(const char* call, Function function, Args... args) {
  cl_int code = CL_SUCCESS;
  Result result(function(args..., &code));
  check(code, call);
  return result;
}

/// Calls one of the clGetInfo functions. What the object does not know is zero.
template <class T, class Function, class Object>
T infoOf(Function function, Object object, cl_uint name) {
  T value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some of them are handles.
  return function(object, name, sizeof(T), &value, nullptr) == CL_SUCCESS ? value : T{};
}

inline bool isProcessor(cl_device_id device) {
  return (infoOf<cl_device_type>(clGetDeviceInfo, device, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU) != 0;
}

inline Queue createQueue(cl_context context, cl_device_id device) {
  return create<Queue>("clCreateCommandQueue", clCreateCommandQueueWithProperties, context, device, nullptr);
}

inline Event share(const Event& event) {
  if (event) clRetainEvent(event.get());
  return Event(event.get());
}

inline cl_int executionStatus(const Event& event) {
  return event ? infoOf<cl_int>(clGetEventInfo, event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS) : CL_COMPLETE;
}

/// Completed or failed. So is no event.
inline bool hasEnded(const Event& event) { return executionStatus(event) <= CL_COMPLETE; }

/// Ends when all that the queue holds has ended.
inline Event mark(cl_command_queue queue) {
  cl_event event = nullptr;
  check(clEnqueueMarkerWithWaitList(queue, 0, nullptr, &event), "clEnqueueMarker");
  Event marker(event);
  check(clFlush(queue), "clFlush");
  return marker;
}

struct SvmReleaser {
  cl_context context;
  void operator()(std::byte* memory) const { clSVMFree(context, memory); }
};
/// Coarse-grained shared virtual memory. It must not outlive its context.
using Svm = std::unique_ptr<std::byte, SvmReleaser>;

inline Svm allocateSvm(cl_context context, size_t bytes) {
  Svm memory(static_cast<std::byte*>(clSVMAlloc(context, CL_MEM_READ_WRITE, bytes, 0)), {context});
  if (!memory) throw std::runtime_error("clSVMAlloc has no room for " + std::to_string(bytes) + " bytes");
  return memory;
}

}  // namespace hetccl::opencl
