"""A checkpoint in several files, such as `model.safetensors.index.json` lists."""

import json
from pathlib import Path
from typing import Any

from . import LoadError, companion
from .detect import SAFETENSORS, TORCH
from .mapped import in_natural_order
from .reading import read_file


def load(path: Path) -> dict[str, Any]:
    homes: dict[str, str] = json.loads(path.read_bytes())["weight_map"]
    shards = {
        home: read_file(companion(path, home), among=(SAFETENSORS, TORCH))
        for home in dict.fromkeys(homes.values())
    }
    for name, home in homes.items():
        if name not in shards[home]:
            raise LoadError(path, f"lists {name!r} in {home}, which does not hold it")
    return in_natural_order({name: shards[home][name] for name, home in homes.items()})
