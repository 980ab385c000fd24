"""Numbers as text that does not mislead: a nonzero never reads as zero, and integers are exact."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ...document import printable
from ...model.reprs import without_address
from ...model.tensor import Array
from ...settings import Options
from ..wording import clipped

FEW = 16
"""Up to this many values are shown so that different ones look different."""
MASKED = "--"
_LONGEST_ITEM = 60
_MOST_DIGITS = 21


def cell_texts(values: Array, options: Options) -> list[str]:
    """The values in row-major order, all in one format."""
    flat = values.ravel()
    if type(flat) is not np.ndarray:
        hidden = np.ma.getmaskarray(flat)
        if hidden.dtype.names:
            return [clipped(printable(str(each)), _LONGEST_ITEM) for each in flat]
        shown = iter(cell_texts(np.ma.getdata(flat)[~hidden], options))
        return [MASKED if each else next(shown) for each in hidden.tolist()]
    kind = flat.dtype.kind
    if kind in "iub":
        return list(map(str, flat.tolist()))
    if kind == "f":
        return _floats(flat, options)
    if kind == "c":
        parts = _floats(np.concatenate([flat.real, flat.imag]), options, few=2 * FEW)
        return [f"{a}{'' if b[0] == '-' else '+'}{b}j" for a, b in zip(parts, parts[flat.size :])]
    if kind in "mMV":
        return [clipped(printable(str(each)), _LONGEST_ITEM) for each in flat]
    return [item_text(each) for each in flat.tolist()]


def item_text(item: Any, limit: int = _LONGEST_ITEM) -> str:
    """The repr of any object, on one short line."""
    if isinstance(item, str | bytes) and len(item) > limit:
        return f"{item[:limit]!r}… ({len(item) - limit:,} more)"
    text = own_repr(item)
    return clipped(printable(" ".join(text.split()) if "\n" in text else text), limit)


def own_repr(item: Any) -> str:
    """The repr of any object, less its address."""
    try:
        text = repr(item)
    except Exception as error:
        return f"<{type(item).__name__}: repr raised {type(error).__name__}>"
    return text if isinstance(item, str | bytes) else without_address(text)


def scalar_text(value: Array, options: Options) -> str:
    """A lone value, with the digits that it takes to read it back."""
    if value.dtype.kind not in "fc" or np.ma.is_masked(value):
        return cell_texts(value, options)[0]
    number = np.asarray(value)[()]
    if options.sci_mode is None or value.dtype.kind == "c":
        return str(number).strip("()")
    spell: Any = np.format_float_scientific if options.sci_mode else np.format_float_positional
    return str(spell(number, trim="0"))


def _floats(flat: Array, options: Options, few: int = FEW) -> list[str]:
    numbers = flat.tolist()
    if not numbers:
        return []
    if flat.itemsize > 8:
        # Python's own formatting would round a long double to 64 bits.
        return [str(each) for each in numbers]
    largest = _largest(flat, numbers)
    scientific = options.sci_mode
    if scientific is None:
        scientific = largest >= 1e8 or 0 < largest < 1e-2
    digits = options.precision
    texts = _formatted(numbers, digits, scientific)
    while digits < _MOST_DIGITS and _collide(texts, numbers, few):
        digits += 1
        texts = _formatted(numbers, digits, scientific)
    if scientific:
        return _trimmed_mantissas(texts, flat) if options.sci_mode is None else texts
    return _trimmed(texts, flat, digits)


def _largest(flat: Array, numbers: list[float]) -> float:
    sizes = np.abs(flat)
    largest = abs(numbers[sizes.argmax()])
    return largest if largest < math.inf else float(sizes.max(where=np.isfinite(sizes), initial=0))


def _collide(texts: list[str], numbers: list[float], few: int) -> bool:
    if len(numbers) > few:
        return texts[0] == texts[-1] and len(set(texts)) == 1 and texts[0] != "nan" and len(set(numbers)) > 1
    return len(set(texts)) < len(texts) and len(set(texts) - {"nan"}) < len({x for x in numbers if x == x})


def _formatted(numbers: list[float], digits: int, scientific: bool) -> list[str]:
    form = f"%.{digits}{'e' if scientific else 'f'}"
    joined = (f"{form} " * len(numbers)) % tuple(numbers)
    texts = joined.split()
    zero = form % 0.0
    for text in (zero, f"-{zero}") if zero in joined else ():
        position = -1
        for _ in range(texts.count(text)):
            number = numbers[position := texts.index(text, position + 1)]
            texts[position] = _bare_exponent(f"{number:.{max(digits - 3, 0)}e}") if number else "0"
    return texts


def _bare_exponent(text: str) -> str:
    mantissa, mark, exponent = text.partition("e")
    return (mantissa.rstrip("0").rstrip(".") if "." in mantissa else mantissa) + mark + exponent


def _trimmed(texts: list[str], flat: Array, digits: int) -> list[str]:
    """Drop the zeros that all values end in, if that is all there is to them: `1` is exactly 1."""
    for text in texts:
        if not digits or (text[-1] in "123456789" and "e" not in text):
            return texts
    decimals = {text[-digits:].rstrip("0") for text in set(texts) if "." in text and "e" not in text}
    spare = digits - max(map(len, decimals), default=digits)
    if not spare or not _exact(texts, flat):
        return texts
    spare += spare == digits
    return [text[:-spare] if "." in text and "e" not in text else text for text in texts]


def _trimmed_mantissas(texts: list[str], flat: Array) -> list[str]:
    if all("0e" in text or "e" not in text for text in texts) and _exact(texts, flat):
        return [_bare_exponent(text) for text in texts]
    return texts


def _exact(texts: list[str], flat: Array) -> bool:
    with np.errstate(all="ignore"):
        read = np.array(list(map(float, texts))).astype(flat.dtype)
    return bool(((read == flat) | (read != read)).all())


def figures(numbers: Sequence[Any], precision: int) -> list[str]:
    """Statistics to `precision` significant digits, or more if different ones would look alike."""
    distinct = len(set(numbers[:2]))
    for digits in range(max(precision, 1), max(precision + 1, 18)):
        texts = [figure(number, digits) for number in numbers]
        if len(set(texts[:2])) == distinct and _resolves_range(numbers, digits):
            break
    return texts


def _resolves_range(numbers: Sequence[Any], digits: int) -> bool:
    """Whether the first two numbers, a range, differ before the last digit shown."""
    low, high = numbers[:2]
    return bool(low == high or high / 2 - low / 2 >= max(abs(low), abs(high)) * 10.0**-digits * 5)


def figure(number: Any, digits: int) -> str:
    if isinstance(number, int):
        return str(number)
    if isinstance(number, np.longdouble) and not 1e-300 < abs(number) < 1e300 and number:
        return _bare_exponent(np.format_float_scientific(number, max(digits - 1, 0)))
    if 10**digits <= abs(number) < 1e8:
        return f"{number:.0f}"
    return f"{number + 0.0:.{max(digits, 1)}g}"
