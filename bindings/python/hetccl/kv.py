"""Moves the blocks of a paged KV cache between two workers, which need no process group."""

import ctypes
import math
import weakref
from collections.abc import Sequence
from ctypes import byref, c_size_t, c_void_p

import torch

from ._library import Communicator, call, library, unique_id

__all__ = ["Pair", "invite"]


def invite() -> bytes:
    """Opens a place for one pair to meet. Hand it to the other worker privately: it holds the pair's secret."""
    return unique_id()


class _Pages(ctypes.Structure):
    _fields_ = (
        ("base", c_void_p),
        ("blocks", c_void_p),
        *((name, c_size_t) for name in ("count", "block_stride", "rows", "row_stride", "row_bytes")),
    )


def _pages(cache: torch.Tensor, blocks: torch.Tensor) -> _Pages:
    """Joins the dimensions inside a block into evenly spaced rows."""
    if len(blocks) > 0 and not 0 <= int(blocks.min()) <= int(blocks.max()) < len(cache):
        raise IndexError(f"hetccl: the cache has {len(cache)} blocks, not {int(blocks.min())} to {int(blocks.max())}")
    inner = [(size, stride) for size, stride in zip(cache.shape[1:], cache.stride()[1:], strict=True) if size != 1]
    row = 1
    while inner and inner[-1][1] == row:
        row *= inner.pop()[0]
    if any(outer[1] != size * stride for outer, (size, stride) in zip(inner, inner[1:], strict=False)):
        raise ValueError(f"hetccl: with the strides {cache.stride()}, a block's rows are not evenly spaced")
    rows, row_stride = math.prod(size for size, _ in inner), inner[-1][1] if inner else row
    unit = cache.element_size()
    return _Pages(
        cache.data_ptr(), blocks.data_ptr(), len(blocks), cache.stride(0) * unit, rows, row_stride * unit, row * unit
    )


def _release(communicator: Communicator, queue: c_void_p, pending: list[torch.Tensor]) -> None:
    """The caches stay alive until the communicator has let go of them."""
    if communicator.close(abort=bool(pending)):
        library().hetcclStreamDestroy(None, queue)


class Pair:
    """Two workers. The one that made the invitation is the `inviter`. A failure ends this pair and no other.

    Transfers run in their order, beside the caller's later work, until `wait`.
    """

    def __init__(self, invitation: bytes, *, inviter: bool, device: torch.device | str | None = None) -> None:
        self._peer = int(inviter)
        self._communicator = Communicator(invitation, 1 - self._peer, 2, device)
        self.device = self._communicator.device
        self._pending: list[torch.Tensor] = []
        queue = c_void_p()
        self._gpu_stream = None
        if self.device.type == "cpu":
            call("hetcclStreamCreate", self._communicator.handle, byref(queue))
            self._stream = queue
        else:
            self._gpu_stream = torch.cuda.Stream(self.device)
            self._stream = c_void_p(self._gpu_stream.cuda_stream)
        self.close = weakref.finalize(self, _release, self._communicator, queue, self._pending)

    def send(self, cache: torch.Tensor, blocks: Sequence[int] | torch.Tensor) -> None:
        """Sends `cache[blocks]` as the work issued so far leaves it. `cache` may be a view, such as some heads."""
        self._transfer("hetcclSendPages", cache, blocks)

    def recv(self, cache: torch.Tensor, blocks: Sequence[int] | torch.Tensor) -> None:
        """Receives as many bytes into `cache[blocks]`."""
        self._transfer("hetcclRecvPages", cache, blocks)

    def wait(self) -> None:
        """Returns when all transfers have ended, or raises the cause of the pair's failure."""
        self._communicator.synchronize(self._stream)
        self._pending.clear()

    def _transfer(self, function: str, cache: torch.Tensor, blocks: Sequence[int] | torch.Tensor) -> None:
        self._communicator.check_device(cache, "cache")
        ids = torch.as_tensor(blocks, device="cpu")
        if ids.dim() != 1 or (len(ids) > 0 and (ids.is_floating_point() or ids.dtype == torch.bool)):
            raise ValueError("hetccl: blocks must be a list of integers")
        ids = ids.long().contiguous()
        pages = _pages(cache, ids)
        if self._gpu_stream is not None:
            self._gpu_stream.wait_stream(torch.cuda.current_stream(self.device))
        self._pending.append(cache)
        call(function, byref(pages), self._peer, self._communicator.handle, self._stream)
