"""The Llama 3 architecture in plain PyTorch: RMSNorm, rotary positions, grouped-query attention and SwiGLU."""

from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn


@dataclass(frozen=True)
class Shape:
    vocabulary: int
    width: int
    hidden: int
    layers: int
    heads: int
    key_heads: int


SHAPES = {
    "tiny": Shape(vocabulary=64, width=64, hidden=176, layers=4, heads=4, key_heads=2),
    "small": Shape(vocabulary=4096, width=512, hidden=1408, layers=4, heads=8, key_heads=4),
    "3b": Shape(vocabulary=128256, width=3072, hidden=8192, layers=28, heads=24, key_heads=8),
    "8b": Shape(vocabulary=128256, width=4096, hidden=14336, layers=32, heads=32, key_heads=8),
}


def rotate(x: Tensor) -> Tensor:
    """Encodes positions in x, whose shape is (batch, heads, tokens, features)."""
    tokens, half = x.shape[-2], x.shape[-1] // 2
    speeds = 500_000.0 ** -(torch.arange(half, device=x.device) / half)
    angles = torch.arange(tokens, device=x.device)[:, None] * speeds
    cos, sin = angles.cos().to(x.dtype), angles.sin().to(x.dtype)
    first, second = x[..., :half], x[..., half:]
    return torch.cat([first * cos - second * sin, second * cos + first * sin], dim=-1)


class Block(nn.Module):
    def __init__(self, shape: Shape) -> None:
        super().__init__()
        self.features = shape.width // shape.heads
        self.attention_norm = nn.RMSNorm(shape.width, eps=1e-5)
        self.query = nn.Linear(shape.width, shape.width, bias=False)
        self.key = nn.Linear(shape.width, shape.key_heads * self.features, bias=False)
        self.value = nn.Linear(shape.width, shape.key_heads * self.features, bias=False)
        self.mix = nn.Linear(shape.width, shape.width, bias=False)
        self.feed_norm = nn.RMSNorm(shape.width, eps=1e-5)
        self.gate = nn.Linear(shape.width, shape.hidden, bias=False)
        self.up = nn.Linear(shape.width, shape.hidden, bias=False)
        self.down = nn.Linear(shape.hidden, shape.width, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        normed = self.attention_norm(x)
        query, key, value = (
            project(normed).unflatten(-1, (-1, self.features)).transpose(1, 2)
            for project in (self.query, self.key, self.value)
        )
        attended = F.scaled_dot_product_attention(rotate(query), rotate(key), value, is_causal=True, enable_gqa=True)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        normed = self.feed_norm(x)
        return x + self.down(F.silu(self.gate(normed)) * self.up(normed))


def llama(shape: Shape) -> nn.Sequential:
    """From token numbers to logits. Any slice of it is a pipeline stage."""
    return nn.Sequential(
        nn.Embedding(shape.vocabulary, shape.width),
        *(Block(shape) for _ in range(shape.layers)),
        nn.RMSNorm(shape.width, eps=1e-5),
        nn.Linear(shape.width, shape.vocabulary, bias=False),
    )


def loss(logits: Tensor, targets: Tensor) -> Tensor:
    return F.cross_entropy(logits.flatten(0, 1).float(), targets.flatten())


def batch(shape: Shape, step: int, sequences: int, tokens: int) -> tuple[Tensor, Tensor]:
    """Inputs and targets, the same on every rank. Each sequence counts upward, which a model soon learns."""
    starts = torch.randint(shape.vocabulary, (sequences, 1), generator=torch.Generator().manual_seed(step))
    text = (starts + torch.arange(tokens + 1)) % shape.vocabulary
    return text[:, :-1].contiguous(), text[:, 1:].contiguous()
