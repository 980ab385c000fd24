"""What the tests of files share."""

import random

import numpy as np
import pytest

import nbdisplay as nd
from nbdisplay.hosts.cli import main


def refusal(path, kind=ValueError):
    """The one line with which loading fails. It names the file."""
    with pytest.raises(kind) as caught:
        nd.load(path)
    message = str(caught.value)
    assert path.name in message and "\n" not in message and len(message) < 500 + len(str(path)), message
    return message


def run(capsys, *words):
    """The command's exit status, output and errors."""
    try:
        status = main(list(map(str, words)))
    except SystemExit as stop:
        status = stop.code
    return status, *capsys.readouterr()


def weights_of(program):
    """The values of each variable that has some."""
    variables = [each for block in program.blocks for each in block.vars.values()]
    return {each.name: np.asarray(each.data) for each in variables if each.data and not each.data.absence}


def check_truncations(path, count=25):
    """A file that is cut anywhere is refused, unless all that it shows is still there."""
    whole, shown = path.read_bytes(), nd.to_text(nd.load(path), full=True, stats=True)
    cut = path.with_name(f"cut-{path.name}")
    lengths = random.Random(0).sample(range(1, len(whole)), min(count, len(whole) - 1))
    for length in [1, 4, 9, len(whole) - 1, *lengths]:
        cut.unlink(missing_ok=True)
        cut.write_bytes(whole[:length])
        try:
            loaded = nd.load(cut)
        except ValueError:
            assert "truncated" in refusal(cut), length
        else:
            assert nd.to_text(loaded, full=True, stats=True) == shown, length


def check_corruptions(path, count=40, span=None):
    """With a few bytes changed, a file is refused in one line or shows without an error."""
    whole, rng = path.read_bytes(), random.Random(0)
    changed = path.with_name(f"changed-{path.name}")
    refused = 0
    for _ in range(count):
        data = bytearray(whole)
        for _ in range(rng.randint(1, 3)):
            data[rng.randrange(min(span or len(data), len(data)))] = rng.choice(
                [0, 255, rng.randrange(256), rng.choice(b"0123456789")]
            )
        changed.unlink(missing_ok=True)
        changed.write_bytes(data)
        try:
            loaded = nd.load(changed)
        except (ValueError, ModuleNotFoundError) as error:
            assert changed.name in str(error) and "\n" not in str(error)
            refused += 1
        else:
            assert nd.to_text(loaded, stats=True) and nd.to_html(loaded)
    assert refused


class Trap:
    """Unpickling it makes a folder."""

    def __init__(self, folder):
        self.folder = folder

    def __reduce__(self):
        import os

        return os.mkdir, (str(self.folder),)
