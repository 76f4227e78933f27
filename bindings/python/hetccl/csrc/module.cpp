#include <pybind11/chrono.h>
#include <pybind11/functional.h>
#include <torch/csrc/utils/pybind.h>

#include <torch/csrc/distributed/c10d/ProcessGroup.hpp>

#include "backend.hpp"

namespace hetccl::pytorch {
namespace {

/// PyTorch 2.11 copies a backend's options with `copy.deepcopy` before a split, which its own class cannot do.
struct CopyableOptions : c10d::Backend::Options {
  explicit CopyableOptions(milliseconds limit) : Options("hetccl", limit) {}
};

/// PyTorch's own class calls every backend that is not built in "custom". Python is not told of this one, since some of
/// PyTorch's code treats subclasses differently.
struct NamedGroup : c10d::ProcessGroup {
  using ProcessGroup::ProcessGroup;
  const std::string getBackendName() const override { return "hetccl"; }
};

c10::intrusive_ptr<c10d::ProcessGroup> createNamedGroup(const c10::intrusive_ptr<c10d::Store>& store, int rank,
                                                        int size) {
  return c10::make_intrusive<NamedGroup>(store, rank, size);
}

c10::intrusive_ptr<Backend> createBackend(const c10::intrusive_ptr<c10d::Store>& store, int rank, int size,
                                          milliseconds timeout, std::string setting, std::optional<c10::Device> device,
                                          bool exitOnError, std::optional<Vendor> generic) {
  return Backend::create(store, rank, size, {std::move(setting), device, std::move(generic), exitOnError}, timeout);
}

}  // namespace
}  // namespace hetccl::pytorch

PYBIND11_MODULE(_binding, module) {
  namespace py = pybind11;
  using namespace hetccl::pytorch;
  using namespace py::literals;
  using Unlocked = py::call_guard<py::gil_scoped_release>;

  py::class_<Vendor>(module, "Vendor").def(py::init<std::string, Vendor::Factory>(), "name"_a, "create"_a);

  py::class_<CopyableOptions, c10d::Backend::Options, c10::intrusive_ptr<CopyableOptions>>(module, "Options")
      .def("__deepcopy__", [](const CopyableOptions& self, const py::object& /*memo*/) {
        return c10::make_intrusive<CopyableOptions>(self.timeout);
      });

  py::class_<Backend, c10d::Backend, c10::intrusive_ptr<Backend>>(module, "Backend")
      .def_property_readonly("device", &Backend::device)
      .def_property_readonly(
          "options",
          [](Backend& self) { return c10::make_intrusive<CopyableOptions>(self.getBackendOptions()->timeout); })
      // new_group calls this on the ranks that it leaves out. Our subgroups need nothing from those.
      .def("perform_nocolor_split", [](Backend& /*self*/, const py::object& /*device*/) {});

  module.def("create", createBackend, "store"_a, "rank"_a, "size"_a, "timeout"_a, "setting"_a, "device"_a,
             "exit_on_error"_a, "generic"_a, Unlocked());
  module.def("named_group", createNamedGroup);
  module.def("close_all", Backend::closeAll, Unlocked());
}
