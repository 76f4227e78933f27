"""Dispatch and combine for a mixture of experts, with autograd."""

import ctypes
import functools
import math
import weakref
from ctypes import byref, c_int, c_size_t, c_void_p
from typing import Any

import torch
import torch.distributed as dist

from ._library import Communicator, call, library, unique_id

__all__ = ["ExpertParallel", "Route", "limit_hosts"]

_TYPES = {torch.float16: 6, torch.float32: 7, torch.bfloat16: 9}


class _Config(ctypes.Structure):
    _fields_ = (
        ("size", c_size_t),
        ("experts", c_int),
        ("top_k", c_int),
        *((name, c_size_t) for name in ("row_bytes", "max_tokens", "capacity", "buffer_bytes")),
    )


def limit_hosts(scores: torch.Tensor, expert_hosts: torch.Tensor, top_k: int, max_hosts: int) -> torch.Tensor:
    """Each token's `top_k` best experts on its `max_hosts` best hosts, filled up with -1 if those have fewer.

    `scores` is [tokens, experts], and `expert_hosts` has each expert's host, counted from 0. A host ranks by the sum of
    its `top_k / max_hosts` best scores, as in DeepSeek-V3, so scores should not be negative.
    """
    if max_hosts < 1:
        raise ValueError(f"hetccl: max_hosts is {max_hosts}, but must be at least 1")
    homes = expert_hosts.cpu()
    members = [(homes == host).nonzero()[:, 0].to(scores.device) for host in range(int(homes.max()) + 1)]
    counted = math.ceil(top_k / max_hosts)
    merits = torch.stack([scores[:, own].topk(min(counted, len(own))).values.sum(1) for own in members], 1)
    best = merits.topk(min(max_hosts, len(members))).indices
    allowed = torch.zeros_like(merits, dtype=torch.bool).scatter_(1, best, True)[:, homes.to(scores.device)]
    chosen = scores.masked_fill(~allowed, -math.inf).topk(top_k).indices
    return chosen.where(allowed.gather(1, chosen), -1)


def _release(communicator: Communicator, handle: c_void_p) -> None:
    if communicator.close(abort=False):
        library().hetcclMoeDestroy(handle)


class ExpertParallel:
    """One rank's part. All ranks of `group` make it together, and then make the same calls, backward passes too.

    `experts` is this rank's own number, and `row_bytes` the size of the largest token. `max_tokens` (of a rank) and
    `capacity` (of an expert) fix all sizes: then no call waits for the GPU, and a graph can capture them.
    """

    def __init__(
        self,
        experts: int,
        top_k: int,
        row_bytes: int,
        *,
        max_tokens: int = 0,
        capacity: int = 0,
        buffer_bytes: int = 0,
        group: dist.ProcessGroup | None = None,
        device: torch.device | str | None = None,
    ) -> None:
        rank = dist.get_rank(group)
        meeting = [unique_id() if rank == 0 else b""]
        dist.broadcast_object_list(meeting, group=group, group_src=0)
        self._communicator = Communicator(meeting[0], rank, dist.get_world_size(group), device)
        self.device, self.experts, self.top_k, self.capacity = self._communicator.device, experts, top_k, capacity
        row_bytes = max(row_bytes, 4 * top_k)  # The weights' gradients travel as rows too.
        config = _Config(ctypes.sizeof(_Config), experts, top_k, row_bytes, max_tokens, capacity, buffer_bytes)
        self._handle = c_void_p()
        self.close = weakref.finalize(self, _release, self._communicator, self._handle)
        call("hetcclMoeCreate", byref(self._handle), byref(config), self._communicator.handle)

    def route(self, choices: torch.Tensor, weights: torch.Tensor | None = None) -> "Route":
        """`choices` (-1 for none) and `weights` are [tokens, top_k]. Experts are numbered rank by rank."""
        return Route(self, choices, weights)

    def dispatch(
        self, tokens: torch.Tensor, choices: torch.Tensor, weights: torch.Tensor | None = None
    ) -> tuple[torch.Tensor, torch.Tensor, "Route"]:
        """The rows of this rank's experts, each expert's count, and the route by which `combine` brings them back."""
        route = self.route(choices, weights)
        return route.dispatch(tokens), route.counts, route

    def synchronize(self) -> None:
        """Waits for the current stream, or raises the cause of a failure, which would otherwise hold that stream."""
        self._communicator.synchronize(self._communicator.current_stream())

    def _call(self, function: str, *arguments: Any) -> None:
        _ = self._communicator.handle  # Raises if it is closed.
        call(function, *arguments, self._communicator.current_stream())
        if self.device.type == "cpu" and not self._communicator.is_host:
            self.synchronize()


class Route:
    """Where one batch goes. `rows` is the number that arrive here; `crossings` leave this rank for other hosts."""

    def __init__(self, owner: ExpertParallel, choices: torch.Tensor, weights: torch.Tensor | None) -> None:
        if choices.dim() != 2 or choices.shape[1] != owner.top_k or choices.dtype not in (torch.int32, torch.int64):
            raise ValueError(f"hetccl: choices must be integers of shape [tokens, {owner.top_k}]")
        weights = torch.ones_like(choices, dtype=torch.float32) if weights is None else weights
        if weights.shape != choices.shape:
            raise ValueError(f"hetccl: weights has the shape {list(weights.shape)}, but choices {list(choices.shape)}")
        owner._communicator.check_device(choices, "choices")
        owner._communicator.check_device(weights, "weights")
        self._owner, self._weights, self.tokens = owner, weights.float().contiguous(), len(choices)
        ids = choices.clamp(-(2**31), 2**31 - 1).int().contiguous()  # So that no wrong id wraps into a right one.
        self._handle = c_void_p()
        owner._call(
            "hetcclMoeRouteCreate", byref(self._handle), ids, self._weights, c_size_t(self.tokens), owner._handle
        )
        weakref.finalize(self, library().hetcclMoeRouteDestroy, self._handle)
        info = (c_size_t * 2)()
        call("hetcclMoeRouteInfo", self._handle, info)
        self.rows: int = info[0]
        self.crossings: int = info[1]

    @functools.cached_property
    def counts(self) -> torch.Tensor:
        """The rows of each of this rank's experts."""
        counts = torch.empty(self._owner.experts, dtype=torch.int32, device=self._owner.device)
        self._owner._call("hetcclMoeRouteDescribe", self._handle, counts, None, None)
        return counts

    def dispatch(self, tokens: torch.Tensor) -> torch.Tensor:
        """[tokens, n] of any type becomes [rows, n], sorted by expert. The scales of fp8 tokens take a call too."""
        return _Dispatch.apply(tokens, self, torch.is_grad_enabled())

    def combine(self, rows: torch.Tensor, weighted: bool = True) -> torch.Tensor:
        """[rows, n] becomes [tokens, n]: the sum of each token's rows."""
        weights = self._weights if weighted else None
        return _Combine.apply(rows, weights, self)

    def _checked(self, tensor: torch.Tensor, length: int, name: str) -> torch.Tensor:
        self._owner._communicator.check_device(tensor, name)
        if tensor.dim() != 2 or len(tensor) != length:
            raise ValueError(f"hetccl: {name} has the shape {list(tensor.shape)}, but the route needs [{length}, n]")
        return tensor.contiguous()

    def _spread(self, tokens: torch.Tensor, training: bool) -> torch.Tensor:
        tokens = self._checked(tokens, self.tokens, "tokens")
        # Whatever lay in the unused rows would reach the gradients of the experts' parameters.
        make = tokens.new_zeros if training and self._owner.capacity else tokens.new_empty
        rows = make((self.rows, tokens.shape[1]))
        self._owner._call("hetcclMoeDispatch", tokens, rows, c_size_t(rows.shape[1] * rows.itemsize), self._handle)
        return rows

    def _sum(self, rows: torch.Tensor, weighted: bool) -> torch.Tensor:
        rows = self._checked(rows, self.rows, "rows")
        if rows.dtype not in _TYPES:
            raise ValueError(f"hetccl: a combine adds float16, bfloat16 or float32, not {rows.dtype}")
        tokens = rows.new_empty((self.tokens, rows.shape[1]))
        hidden = c_size_t(rows.shape[1])
        self._owner._call("hetcclMoeCombine", rows, tokens, hidden, _TYPES[rows.dtype], int(weighted), self._handle)
        return tokens

    def _row_details(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Each row's weight, and which of its token's choices it is."""
        weights = torch.zeros((self.rows, 1), dtype=torch.float32, device=self._owner.device)
        choices = torch.zeros_like(weights, dtype=torch.int32)
        self._owner._call("hetcclMoeRouteDescribe", self._handle, None, weights, choices)
        return weights, choices


class _Dispatch(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, tokens: torch.Tensor, route: Route, training: bool) -> torch.Tensor:
        ctx.route = route
        return route._spread(tokens, training)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        return ctx.route.combine(gradients[0], weighted=False), None, None


class _Combine(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, rows: torch.Tensor, weights: torch.Tensor | None, route: Route) -> torch.Tensor:
        ctx.route, ctx.weighted = route, weights is not None
        ctx.save_for_backward(rows if ctx.needs_input_grad[1] else None)
        return route._sum(rows, ctx.weighted)

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> Any:
        if torch.is_grad_enabled():
            raise RuntimeError("hetccl: a combine has no second derivative")
        route: Route = ctx.route
        spread = route._spread(gradients[0], training=True)
        if not ctx.weighted:
            return spread, None, None
        weights, choices = route._row_details()
        of_weights = None
        if ctx.needs_input_grad[1]:
            products = (spread.float() * ctx.saved_tensors[0].float()).sum(1, keepdim=True)
            by_choice = products.new_zeros((route.rows, route._owner.top_k)).scatter_(1, choices.long(), products)
            of_weights = route._sum(by_choice, weighted=False)
        return (spread * weights).to(spread.dtype), of_weights, None
