import runpy

import torch
import torch.distributed as dist

dist.init_process_group("hetccl")
given = {
    "tokens": torch.arange(4, dtype=torch.bfloat16)[:, None].repeat(1, 7168),
    "choices": 2 * torch.arange(32).view(4, 8),
    "weights": torch.full((4, 8), 1 / 8),
    "experts": [torch.neg] * 32,
}
assert torch.equal(runpy.run_path("block.py", given)["output"], -given["tokens"])
dist.destroy_process_group()
