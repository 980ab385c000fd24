"""The weights that a model keeps in other files."""

from pathlib import Path

from ...model.tensor import Array, Tensor
from . import LoadError, companion
from .mapped import byte_count, map_file, stored_tensor


class ExternalFiles:
    """Maps each file once. A program is worth seeing without its weights, so a bad file is no error."""

    def __init__(self, model: Path) -> None:
        self.model = model
        self._mapped: dict[str, Array | None] = {}

    def data(self, location: str) -> Array | None:
        """None if there is no such file in the model's folder."""
        if location not in self._mapped:
            try:
                path = companion(self.model, location)
                self._mapped[location] = map_file(path) if path.is_file() and path.stat().st_size else None
            except (LoadError, OSError):
                self._mapped[location] = None
        return self._mapped[location]

    def part(self, location: str, offset: int, length: int) -> Array | None:
        """Shorter than `length` if the file does not hold it all."""
        data = self.data(location)
        return None if data is None else data[offset : offset + length if offset >= 0 else 0]


def with_data(tensor: Tensor, data: Array | None) -> Tensor:
    """`tensor`, which has only a type, with these bytes as its values if there are any."""
    if data is None:
        return tensor
    if tensor.size is None or tensor.shape is None or len(data) != byte_count(tensor.dtype, tensor.shape):
        tensor.absence = "damaged"
        return tensor
    return stored_tensor(tensor.kind, data, tensor.dtype, tensor.shape)
