"""Prints the speed tables as Markdown: `python benchmarks/run.py [topic ...]`.

Each `bench_<topic>.py` has a `rows()`, and runs in a process of its own, since frameworks interfere.
"""

import importlib
import subprocess
import sys
from pathlib import Path

TOPICS = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))


def run(topic: str) -> int:
    module = importlib.import_module(f"bench_{topic}")
    print(f"\n### {topic}\n\n{module.__doc__}\n")
    print("| Work | Ours | Against | Result | Target | |\n|---|---|---|---|---|---|")
    missed = 0
    for row in module.rows():
        print(row, flush=True)
        missed += row.reached is False
    return missed


def main(topics: list[str]) -> int:
    if unknown := set(topics) - set(TOPICS):
        sys.exit(f"no topic {', '.join(sorted(unknown))}; the topics are {', '.join(TOPICS)}")
    if len(topics) == 1:
        return run(topics[0])
    return sum(subprocess.call([sys.executable, __file__, topic]) for topic in topics or TOPICS)


if __name__ == "__main__":
    sys.exit(bool(main(sys.argv[1:])))
