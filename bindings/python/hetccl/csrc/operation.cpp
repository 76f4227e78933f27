#include "operation.hpp"

#include <ATen/MemoryOverlap.h>

#include <cstring>

namespace hetccl::pytorch {
namespace {

char* addressOf(const Tensor& tensor) { return static_cast<char*>(tensor.data_ptr()); }

bool isDense(const Tensor& tensor) { return tensor.is_contiguous() && !tensor.is_conj() && !tensor.is_neg(); }

enum class Direction { pack, unpack };

/// Copies between the parts and `packed`, in which they lie end to end.
void copyParts(at::TensorList parts, const Tensor& packed, Direction direction) {
  constexpr size_t small = 64 << 10;  // Below this, PyTorch's dispatcher costs more than the copy.
  const bool pack = direction == Direction::pack;
  int64_t offset = 0;
  for (const Tensor& part : parts) {
    if (part.numel() == 0) continue;
    if (part.is_cpu() && packed.is_cpu() && isDense(part) && part.nbytes() < small) {
      char* slot = addressOf(packed) + offset * part.element_size();
      std::memcpy(pack ? slot : addressOf(part), pack ? addressOf(part) : slot, part.nbytes());
    } else {
      const Tensor slot = packed.narrow(0, offset, part.numel()).view(part.sizes());
      pack ? slot.copy_(part) : part.copy_(slot);
    }
    offset += part.numel();
  }
}

}  // namespace

bool Operation::isUsable(const Tensor& tensor) {
  TORCH_CHECK_VALUE(tensor.layout() == c10::kStrided, "hetccl: only all_reduce takes sparse tensors");
  if (!place_) place_ = tensor.device() == group_.device ? tensor.device() : c10::Device(c10::kCPU);
  if (!tensor.is_cpu() && tensor.device() != group_.device) {
    TORCH_WARN_ONCE("hetccl: a tensor on ", tensor.device(), " is copied through the host, which is slow, because ",
                    "this rank's device is ", group_.device.value_or(c10::kCPU),
                    ". Pass device_id to init_process_group, or select the device before that call.");
  }
  return tensor.device() == place_ && isDense(tensor);
}

std::optional<Tensor> Operation::join(at::TensorList parts) {
  const Tensor& first = parts.front();
  int64_t elements = 0;
  for (const Tensor& part : parts) {
    if (!isUsable(part)) return std::nullopt;
    if (!part.is_alias_of(first) || part.storage_offset() != first.storage_offset() + elements) return std::nullopt;
    elements += part.numel();
  }
  return parts.size() == 1 ? first : first.as_strided({elements}, {1});
}

Tensor Operation::stage(at::TensorList parts, bool copyIn, bool copyOut) {
  int64_t elements = 0;
  for (const Tensor& part : parts) {
    elements += part.numel();
    if (copyOut) results_.push_back(part);
  }
  if (auto joined = join(parts)) return buffers_.emplace_back(std::move(*joined));

  Tensor packed = scratch(elements, parts[0].scalar_type());
  if (copyIn) copyParts(parts, packed, Direction::pack);
  if (copyOut) {
    for (const Tensor& part : parts) at::assert_no_internal_overlap(part);
    buffers_.insert(buffers_.end(), parts.begin(), parts.end());
    afterwards([parts = parts.vec(), packed] { copyParts(parts, packed, Direction::unpack); });
  }
  return packed;
}

Tensor Operation::read(const Tensor& tensor) { return readAll(tensor); }
Tensor Operation::write(const Tensor& tensor) { return writeAll(tensor); }
Tensor Operation::update(const Tensor& tensor) { return updateAll(tensor); }
Tensor Operation::readAll(at::TensorList parts) { return stage(parts, true, false); }
Tensor Operation::writeAll(at::TensorList parts) { return stage(parts, false, true); }
Tensor Operation::updateAll(at::TensorList parts) { return stage(parts, true, true); }

Tensor Operation::readBeside(const Tensor& tensor, const Tensor& output, std::optional<ptrdiff_t> inPlaceAt) {
  return keepApart(read(tensor), output, inPlaceAt);
}

Tensor Operation::keepApart(const Tensor& input, const Tensor& output, std::optional<ptrdiff_t> inPlaceAt) {
  const ptrdiff_t distance = addressOf(input) - addressOf(output);
  const bool overlaps = distance < ptrdiff_t(output.nbytes()) && -distance < ptrdiff_t(input.nbytes());
  if (!overlaps || distance == inPlaceAt) return input;
  return buffers_.emplace_back(input.clone());
}

Tensor Operation::scratch(int64_t elements, at::ScalarType type) {
  return buffers_.emplace_back(at::empty({elements}, at::dtype(type).device(place())));
}

void Operation::runSteps() const {
  const BelowAutograd guard;
  std::for_each(steps_.rbegin(), steps_.rend(), [](const auto& step) { step(); });
}

}  // namespace hetccl::pytorch
