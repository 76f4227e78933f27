#include "backend.hpp"
#include "checks.hpp"

namespace hetccl::pytorch {
namespace {

/// Every rank's rows, in the order of the ranks. `counts` has the number of each rank's.
Tensor gatherRows(Backend& group, const Tensor& rows, at::IntArrayRef counts, const c10d::AllgatherOptions& options) {
  auto shape = rows.sizes().vec();
  shape[0] = c10::sum_integers(counts);
  Tensor all = rows.new_empty(shape);
  std::vector<Tensors> outputs{all.split_with_sizes(counts)};
  Tensors inputs{rows};
  group.allgather(outputs, inputs, options);
  return all;
}

}  // namespace

/// Gathers all entries and adds them on every rank. The sizes must be known first, so the call always blocks.
WorkPtr Backend::allreduce_sparse(Tensors& tensors, const c10d::AllreduceOptions& options) {
  TORCH_CHECK_VALUE(options.reduceOp.op_ == c10d::ReduceOp::SUM, "hetccl: sparse tensors can only be summed");
  TORCH_CHECK(batcher_ != std::this_thread::get_id(), "hetccl: a sparse all_reduce cannot be part of a batch");
  const at::NoGradGuard noGradients;
  const Tensor mine = only(tensors).detach().coalesce();
  c10d::AllgatherOptions blocking;
  blocking.asyncOp = false;
  blocking.timeout = options.timeout;

  const auto shapeHash = static_cast<int64_t>(c10::get_hash(mine.sizes().vec(), mine.sparse_dim()));
  const Tensor header = at::tensor({mine._nnz(), shapeHash}, at::kLong).unsqueeze(0);
  const Tensor headers = gatherRows(*this, header, std::vector<int64_t>(size_, 1), blocking).t().contiguous();
  TORCH_CHECK_VALUE(headers[1].eq(shapeHash).all().item<bool>(), "hetccl: the ranks' sparse tensors differ in shape");

  const at::IntArrayRef counts(headers.const_data_ptr<int64_t>(), size_);
  const Tensor indices = gatherRows(*this, mine._indices().t(), counts, blocking).t();
  const Tensor values = gatherRows(*this, mine._values(), counts, blocking);
  // On the host, so that ranks of every vendor add in the same order.
  const Tensor sum =
      at::_sparse_coo_tensor_unsafe(indices.cpu(), values.cpu(), mine.sizes(), mine.options().device(c10::kCPU))
          .coalesce();
  tensors[0].copy_(sum.to(mine.device()));
  return run({c10d::OpType::_ALLREDUCE_SPARSE, "hetccl:sparse_all_reduce", options.asyncOp}, tensors,
             [&](Operation& operation) { operation.addResult(tensors[0]); });
}

}  // namespace hetccl::pytorch
