// hetccl's C++17 interface: move-only owners over hetccl.h, which documents the calls. Failures become exceptions.
#pragma once

#include <hetccl/hetccl.h>

#include <cstdint>
#include <exception>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

namespace hetccl {
inline namespace v0 {

class Exception : public std::runtime_error {
public:
  Exception(hetcclResult_t code, const std::string& message) : std::runtime_error(message), code_(code) {}
  hetcclResult_t code() const noexcept { return code_; }

private:
  hetcclResult_t code_;
};

/// Throws the library's message for a failed call of the C interface.
inline void check(hetcclResult_t result, hetcclComm_t comm = nullptr) {
  if (result != hetcclSuccess) throw Exception(result, hetcclGetLastError(comm));
}

/// Specialise it for a type of your own: `template <> struct hetccl::DataType<half> : hetccl::Is<hetcclHalf> {};`
template <class T>
struct DataType;
template <hetcclDataType_t type>
using Is = std::integral_constant<hetcclDataType_t, type>;
// clang-format off
template <> struct DataType<std::int8_t> : Is<hetcclInt8> {};
template <> struct DataType<std::uint8_t> : Is<hetcclUint8> {};
template <> struct DataType<std::int32_t> : Is<hetcclInt32> {};
template <> struct DataType<std::uint32_t> : Is<hetcclUint32> {};
template <> struct DataType<std::int64_t> : Is<hetcclInt64> {};
template <> struct DataType<std::uint64_t> : Is<hetcclUint64> {};
template <> struct DataType<float> : Is<hetcclFloat32> {};
template <> struct DataType<double> : Is<hetcclFloat64> {};
// clang-format on

/// Names and values, such as {{"HETCCL_DEVICE", "cuda:1"}}.
using Config = std::vector<hetcclSetting_t>;

inline hetcclUniqueId uniqueId() {
  hetcclUniqueId id;
  check(hetcclGetUniqueId(&id));
  return id;
}

namespace detail {

/// It never moves, since a communicator that is made in a group arrives at the group's end.
struct Handle {
  Handle() = default;
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() {
    // A rank that leaves by an exception will not make the calls that its peers wait for.
    if (comm) (std::uncaught_exceptions() > exceptions ? hetcclCommAbort : hetcclCommDestroy)(comm);
  }

  hetcclComm_t comm = nullptr;
  int exceptions = std::uncaught_exceptions();
};

/// Freeing a stream or memory may wait for the device. A failed communicator holds its streams until somebody waits
/// through it, so these do that first, if it still exists.
struct StreamReleaser {
  void operator()(hetcclStream_t stream) const {
    if (const auto owner = handle.lock(); owner && owner->comm) hetcclStreamSynchronize(owner->comm, stream);
    hetcclStreamDestroy(nullptr, stream);
  }
  std::weak_ptr<Handle> handle;
};

struct MemoryReleaser {
  void operator()(void* memory) const {
    hetcclResult_t error = hetcclSuccess;
    const auto owner = handle.lock();
    if (owner && owner->comm) hetcclCommGetAsyncError(owner->comm, &error);
    if (error != hetcclSuccess) hetcclStreamSynchronize(owner->comm, nullptr);
    hetcclMemFree(nullptr, memory);
  }
  std::weak_ptr<Handle> handle;
};

}  // namespace detail

class Communicator {
public:
  /// Under hetccl run, torchrun, mpirun or srun.
  static Communicator fromEnvironment() {
    Communicator made;
    v0::check(hetcclCommInitFromEnv(&made.handle_->comm));
    return made;
  }

  Communicator(const hetcclUniqueId& id, int rank, int size, const Config& settings = {}) {
    const hetcclConfig_t config = configOf(settings);
    v0::check(hetcclCommInitRankConfig(&handle_->comm, size, id, rank, &config));
  }

  Communicator(Communicator&&) noexcept = default;
  Communicator& operator=(Communicator&&) noexcept = default;

  /// Empty for HETCCL_SPLIT_NOCOLOR.
  Communicator split(int color, int key, const Config& settings = {}) const {
    Communicator made;
    const hetcclConfig_t config = configOf(settings);
    check(hetcclCommSplit(get(), color, key, &made.handle_->comm, &config));
    return made;
  }

  Communicator shrink(const std::vector<int>& excluded, int flags = HETCCL_SHRINK_DEFAULT,
                      const Config& settings = {}) const {
    Communicator made;
    const hetcclConfig_t config = configOf(settings);
    check(hetcclCommShrink(get(), excluded.data(), static_cast<int>(excluded.size()), &made.handle_->comm, &config,
                           flags));
    return made;
  }

  /// Leaves it empty.
  void abort() {
    if (get()) v0::check(hetcclCommAbort(std::exchange(handle_->comm, nullptr)));
  }

  /// From any thread: fails it on every rank, so that all calls on it return.
  void revoke() const { check(hetcclCommRevoke(get(), 0)); }

  /// For calls of the C interface, with check() for their results.
  hetcclComm_t get() const noexcept { return handle_ ? handle_->comm : nullptr; }
  void check(hetcclResult_t result) const { v0::check(result, get()); }
  explicit operator bool() const noexcept { return get() != nullptr; }

  int rank() const { return query(hetcclCommUserRank); }
  int size() const { return query(hetcclCommCount); }
  std::string_view device() const { return query(hetcclCommDevice); }

  template <class T>
  void allReduce(const T* input, T* output, size_t count, hetcclRedOp_t op = hetcclSum,
                 hetcclStream_t stream = nullptr) const {
    check(hetcclAllReduce(input, output, count, DataType<T>::value, op, get(), stream));
  }
  template <class T>
  void reduce(const T* input, T* output, size_t count, hetcclRedOp_t op, int root,
              hetcclStream_t stream = nullptr) const {
    check(hetcclReduce(input, output, count, DataType<T>::value, op, root, get(), stream));
  }
  template <class T>
  void reduceScatter(const T* input, T* output, size_t share, hetcclRedOp_t op = hetcclSum,
                     hetcclStream_t stream = nullptr) const {
    check(hetcclReduceScatter(input, output, share, DataType<T>::value, op, get(), stream));
  }
  template <class T>
  void broadcast(const T* input, T* output, size_t count, int root, hetcclStream_t stream = nullptr) const {
    check(hetcclBroadcast(input, output, count, DataType<T>::value, root, get(), stream));
  }
  template <class T>
  void allGather(const T* input, T* output, size_t share, hetcclStream_t stream = nullptr) const {
    check(hetcclAllGather(input, output, share, DataType<T>::value, get(), stream));
  }
  template <class T>
  void gather(const T* input, T* output, size_t share, int root, hetcclStream_t stream = nullptr) const {
    check(hetcclGather(input, output, share, DataType<T>::value, root, get(), stream));
  }
  template <class T>
  void scatter(const T* input, T* output, size_t share, int root, hetcclStream_t stream = nullptr) const {
    check(hetcclScatter(input, output, share, DataType<T>::value, root, get(), stream));
  }
  template <class T>
  void alltoAll(const T* input, T* output, size_t share, hetcclStream_t stream = nullptr) const {
    check(hetcclAlltoAll(input, output, share, DataType<T>::value, get(), stream));
  }
  template <class T>
  void send(const T* input, size_t count, int peer, hetcclStream_t stream = nullptr) const {
    check(hetcclSend(input, count, DataType<T>::value, peer, get(), stream));
  }
  template <class T>
  void recv(T* output, size_t count, int peer, hetcclStream_t stream = nullptr) const {
    check(hetcclRecv(output, count, DataType<T>::value, peer, get(), stream));
  }
  void barrier(hetcclStream_t stream = nullptr) const { check(hetcclBarrier(get(), stream)); }

  /// Between any two of host and device memory, in stream order.
  template <class T>
  void copy(const T* from, T* to, size_t count, hetcclStream_t stream = nullptr) const {
    check(hetcclMemcpy(get(), to, from, count * sizeof(T), stream));
  }
  void synchronize(hetcclStream_t stream = nullptr) const { check(hetcclStreamSynchronize(get(), stream)); }
  bool idle(hetcclStream_t stream = nullptr) const {
    const hetcclResult_t result = hetcclStreamQuery(get(), stream);
    if (result != hetcclInProgress) check(result);
    return result == hetcclSuccess;
  }

private:
  friend class Stream;
  template <class T>
  friend class Buffer;

  Communicator() = default;

  static hetcclConfig_t configOf(const Config& settings) {
    return {sizeof(hetcclConfig_t), settings.data(), settings.size()};
  }

  template <class T>
  T query(hetcclResult_t (*function)(hetcclComm_t, T*)) const {
    T value{};
    check(function(get(), &value));
    return value;
  }

  std::shared_ptr<detail::Handle> handle_ = std::make_shared<detail::Handle>();
};

/// A stream of a communicator's device.
class Stream {
public:
  explicit Stream(const Communicator& comm) : stream_(nullptr, {comm.handle_}) {
    stream_.reset(comm.query(hetcclStreamCreate));
  }
  hetcclStream_t get() const noexcept { return stream_.get(); }

private:
  std::unique_ptr<void, detail::StreamReleaser> stream_;
};

/// Uninitialised memory of a communicator's device.
template <class T>
class Buffer {
public:
  Buffer(const Communicator& comm, size_t size) : memory_(nullptr, {comm.handle_}), size_(size) {
    if (size > SIZE_MAX / sizeof(T)) throw Exception(hetcclInvalidArgument, "the buffer's size overflows");
    void* memory = nullptr;
    if (size > 0) comm.check(hetcclMemAlloc(comm.get(), &memory, size * sizeof(T)));
    memory_.reset(memory);
  }
  T* data() const noexcept { return static_cast<T*>(memory_.get()); }
  size_t size() const noexcept { return memory_ ? size_ : 0; }

private:
  std::unique_ptr<void, detail::MemoryReleaser> memory_;
  size_t size_;
};

/// This thread's calls until the end of the scope are submitted together. The destructor throws their error, unless
/// another exception is leaving the scope.
class Group {
public:
  Group() { check(hetcclGroupStart()); }
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;
  ~Group() noexcept(false) {  // NOLINT(bugprone-exception-escape)
    const hetcclResult_t result = hetcclGroupEnd();
    if (std::uncaught_exceptions() == exceptions_) check(result);
  }

private:
  int exceptions_ = std::uncaught_exceptions();
};

}  // namespace v0
}  // namespace hetccl
