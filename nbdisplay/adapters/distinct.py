"""Keeps names apart, in formats where two values may share one."""


class DistinctNames:
    """The first `x` stays `x`; later ones become `x#2`, `x#3` and so on."""

    def __init__(self) -> None:
        self._uses: dict[str, int] = {}

    def claim(self, name: str) -> str:
        uses, distinct = self._uses, name
        while distinct in uses:
            uses[name] += 1
            distinct = f"{name}#{uses[name]}"
        uses[distinct] = 1
        return distinct
