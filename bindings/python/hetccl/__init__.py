"""hetccl's PyTorch backend: `torch.distributed.init_process_group("hetccl")` needs no import of this package.

Every `import torch` runs `register`, so this module imports nothing heavy and loads no library.
"""

from collections.abc import Iterator
from typing import Any

NAME = "hetccl"


class _DeviceTypes(list[str]):
    """The device types that the backend takes. An accelerator's port may be imported after us, so ask late."""

    def __iter__(self) -> Iterator[str]:
        import torch

        accelerator = torch.accelerator.current_accelerator()
        types = list(super().__iter__())
        return iter(types if accelerator is None or accelerator.type in types else [*types, accelerator.type])

    def __contains__(self, item: object) -> bool:
        return item in [*self]


def _create(options: Any, _backend_options: Any) -> Any:
    from . import _group

    return _group.create(options)


def register() -> None:
    """Makes the backend known to PyTorch. Only needed if TORCH_DEVICE_BACKEND_AUTOLOAD=0 turned entry points off."""
    import torch.distributed as dist

    if not dist.is_available():
        return
    # PyTorch prefixes the store's keys with the first type, so that one must be the same on every rank.
    types = ["cpu", "cuda"]
    dist.Backend.register_backend(NAME, _create, extended_api=True, devices=types)
    # Not through register_backend, which would also make us the default backend of a type that has none yet.
    dist.Backend.backend_capability[NAME] = _DeviceTypes(types)
