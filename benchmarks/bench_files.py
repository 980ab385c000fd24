"""The whole `nbdisplay FILE` command, start-up included, beside a script that prints what the format's own
loader returns. Files are in the page cache. The command also scans every value unless it is given
`--no-stats`; the scripts never do."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import safetensors.numpy
import torch
from harness import Row, best_times, faster

_BYTECODE = tempfile.TemporaryDirectory()
_SCRIPTS = {
    ".npy": ("`np.load`", "import numpy; print(numpy.load(path))"),
    ".npz": ("`np.load`", "import numpy; print(dict(numpy.load(path)))"),
    ".safetensors": ("`load_file`", "from safetensors.numpy import load_file; print(load_file(path))"),
    ".pt": ("`torch.load`", "import torch; print(torch.load(path))"),
    ".pt2": ("`torch.export.load`", "import torch; print(torch.export.load(path))"),
    ".onnx": ("`onnx.load`", "import onnx; print(onnx.printer.to_text(onnx.load(path)))"),
}


def _layers(width: int) -> torch.nn.Module:
    torch.manual_seed(0)
    return torch.nn.Sequential(*(torch.nn.Linear(width, width) for _ in range(96)))


def _onnx_model(weights: dict[str, np.ndarray], width: int) -> onnx.ModelProto:
    make = onnx.helper
    count = len(weights) // 2
    nodes = [
        make.make_node("Gemm", [f"h{n}", f"{n}.weight", f"{n}.bias"], [f"h{n + 1}"]) for n in range(count)
    ]
    ends = [[make.make_tensor_value_info(f"h{n}", 1, [1, width])] for n in (0, count)]
    initializers = [onnx.numpy_helper.from_array(array, name) for name, array in weights.items()]
    return make.make_model(make.make_graph(nodes, "layers", *ends, initializers))


def _saved(folder: Path, width: int) -> list[Path]:
    model = _layers(width)
    weights = {name: tensor.numpy() for name, tensor in model.state_dict().items()}
    paths = {ending: folder / f"layers{width}{ending}" for ending in _SCRIPTS}
    np.save(paths[".npy"], np.stack(list(weights.values())[::2]))
    np.savez(paths[".npz"], **weights)
    safetensors.numpy.save_file(weights, paths[".safetensors"])
    torch.save(model.state_dict(), paths[".pt"])
    torch.export.save(torch.export.export(model, (torch.ones(1, width),)), paths[".pt2"])
    onnx.save(_onnx_model(weights, width), paths[".onnx"])
    return list(paths.values())


def _python(*words: str):
    # Both sides get cached bytecode, as an ordinary installation has.
    env = {**os.environ, "PYTHONPYCACHEPREFIX": _BYTECODE.name, "PYTHONDONTWRITEBYTECODE": ""}
    return lambda: subprocess.run([sys.executable, *words], stdout=subprocess.DEVNULL, env=env, check=True)


def rows() -> Iterator[Row]:
    times = best_times(_python("-m", "nbdisplay", "--help"), _python("-c", "import numpy"))
    yield faster("`nbdisplay --help`", "`import numpy`", times)
    for width in (16, 1024):
        with tempfile.TemporaryDirectory() as folder:
            for path in _saved(Path(folder), width):
                peer, script = _SCRIPTS[path.suffix]
                size = path.stat().st_size
                work = f"`{path.suffix}`, " + (
                    f"{size / 1e6:.0f} MB" if size > 1e6 else f"{size / 1e3:.0f} kB"
                )
                calls = [
                    _python("-c", f"path = {str(path)!r}; {script}"),
                    _python("-m", "nbdisplay", str(path)),
                ]
                if width > 16:
                    calls.append(_python("-m", "nbdisplay", str(path), "--no-stats"))
                if width > 16 and path.suffix == ".onnx":
                    # Its printer writes every weight out, so only the nodes are printed.
                    script = "import onnx; print(onnx.load(path).graph.node)"
                    calls[0] = _python("-c", f"path = {str(path)!r}; {script}")
                theirs, *ours = best_times(*calls, rounds=2)
                for suffix, seconds in zip(("", ", `--no-stats`"), ours):
                    yield faster(work + suffix, peer, [seconds, theirs])
