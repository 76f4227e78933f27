"""The reader's own script."""

import torch
import torch.distributed as dist

dist.init_process_group("hetccl")
dist.all_reduce(total := torch.ones(1))
assert total.item() == dist.get_world_size()
dist.destroy_process_group()
