#pragma once

#include "api/expect.hpp"
#include "plugins/mock/mock.hpp"
#include "support/trial.hpp"

namespace hetccl::test {

/// Of the mock devices, 0, 1, 6 and 7 have row kernels, 0 and 6 a library of their own, and 4 only copies.
inline Job mixedJob(const std::string& layout) {
  return Job(layout, {{"HETCCL_PLUGIN_PATH", HETCCL_MOCK_FOLDER}, {"HETCCL_LOG", "off"}});
}

class CudaWorkloads : public testing::Test {
protected:
  void SetUp() override {
    if (const std::string why = whyUnavailable("cuda"); !why.empty()) GTEST_SKIP() << why;
  }
};

/// Values in the rank's memory, which both sides wait for.
template <class T>
class Array {
public:
  Array(const Communicator& comm, Arena& arena, const std::vector<T>& values, bool onHost = false)
      : comm_(comm),
        data_(reinterpret_cast<T*>(arena.take(values.size() * sizeof(T) + 1, onHost))),
        size_(values.size()) {
    write(values);
  }

  T* data() const { return data_; }
  void write(const std::vector<T>& values) const {
    comm_.copy(values.data(), data_, size_);
    comm_.synchronize();
  }
  std::vector<T> read() const {
    std::vector<T> values(size_);
    comm_.synchronize();
    comm_.copy(data_, values.data(), size_);
    comm_.synchronize();
    return values;
  }

private:
  const Communicator& comm_;
  T* data_;
  size_t size_;
};

}  // namespace hetccl::test
