import runpy

import torch
import torch.distributed as dist

block = runpy.run_path("block.py")
store, rank, _ = next(dist.rendezvous("env://"))
computed = torch.arange(2 * 41 * 8.0).view(2, 41, 8)
if rank == 0:
    cache = torch.zeros_like(computed)
    block["decode_worker"](cache, lambda invitation: store.set("invitation", invitation))
    assert torch.equal(cache[:, [12, 3, 40]], computed[:, :3])
else:
    block["prefill_worker"](computed, store.get("invitation"))
