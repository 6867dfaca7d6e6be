"""Universal Binary JSON (draft 12). Typed arrays are NumPy arrays."""

import struct
from collections.abc import Iterator
from typing import Any

import numpy as np

_NUMBERS = {b"i": ">b", b"U": ">B", b"I": ">h", b"l": ">i", b"L": ">q", b"d": ">f", b"D": ">d"}
_MARKERS = {np.dtype(code).newbyteorder("="): marker for marker, code in _NUMBERS.items()}
_CONSTANTS = {b"Z": None, b"T": True, b"F": False}
_DEEPEST = 32


def dumps(value: Any) -> bytes:
    return b"".join(_write(value))


def _length(count: int) -> bytes:
    return b"L" + struct.pack(">q", count)  # XGBoost reads no other width of length.


def _text(text: str) -> bytes:
    encoded = text.encode()
    return _length(len(encoded)) + encoded


def _write(value: Any) -> Iterator[bytes]:
    if isinstance(value, dict):
        yield b"{"
        for key, item in value.items():
            yield _text(key)
            yield from _write(item)
        yield b"}"
    elif isinstance(value, np.ndarray):
        if value.dtype not in _MARKERS:  # There are no wide unsigned types.
            value = value.astype(f"i{value.dtype.itemsize}")
        marker = _MARKERS[value.dtype]
        yield b"[$" + marker + b"#" + _length(len(value)) + value.astype(_NUMBERS[marker]).tobytes()
    elif isinstance(value, list):
        yield b"[#" + _length(len(value))
        for item in value:
            yield from _write(item)
    elif isinstance(value, str):
        yield b"S" + _text(value)
    elif isinstance(value, np.float32):
        yield b"d" + struct.pack(_NUMBERS[b"d"], value)
    else:
        marker = b"i" if -128 <= value < 128 else b"L"
        yield marker + struct.pack(_NUMBERS[marker], value)


def loads(content: bytes) -> Any:
    """Raises ValueError on anything malformed, and allocates no more than `content` justifies."""
    reader = _Reader(content)
    value = reader.value(reader.take(1), depth=0)
    if reader.position != len(content):
        raise ValueError(f"there is more data after the document, at byte {reader.position:,}")
    return value


class _Reader:
    def __init__(self, content: bytes) -> None:
        self.content = content
        self.position = 0

    def take(self, count: int) -> bytes:
        start, self.position = self.position, self.position + count
        if self.position > len(self.content):
            raise ValueError("it ends too early")
        return self.content[start : self.position]

    def skip(self, marker: bytes) -> bool:
        found = self.content.startswith(marker, self.position)
        self.position += found
        return found

    def length(self) -> int:
        marker = self.take(1)
        count = self.value(marker, 0) if marker in b"iUIlL" else -1
        if not 0 <= count <= len(self.content):
            raise ValueError(f"it is cut off, or has a bad length before byte {self.position:,}")
        return int(count)

    def text(self) -> str:
        return self.take(self.length()).decode()

    def value(self, marker: bytes, depth: int) -> Any:
        if marker in _NUMBERS:
            code = _NUMBERS[marker]
            return struct.unpack(code, self.take(struct.calcsize(code)))[0]
        if marker in _CONSTANTS:
            return _CONSTANTS[marker]
        if marker in b"SC":
            return self.text() if marker == b"S" else self.take(1).decode()
        if marker not in b"[{":
            raise ValueError(f"it has the unknown marker {marker!r} before byte {self.position:,}")
        if depth == _DEEPEST:
            raise ValueError("it is nested too deeply")
        if marker == b"{":
            return {self.text(): self.value(self.take(1), depth + 1) for _ in self.members(b"}")}
        if self.skip(b"$"):
            return self.typed_array()
        return [self.value(self.take(1), depth + 1) for _ in self.members(b"]")]

    def members(self, end: bytes) -> Iterator[object]:
        if self.skip(b"#"):
            return iter(range(self.length()))
        return iter(lambda: self.skip(end), True)

    def typed_array(self) -> Any:
        marker = self.take(1)
        if marker not in _NUMBERS or not self.skip(b"#"):
            raise ValueError(f"it has a bad typed array before byte {self.position:,}")
        dtype = np.dtype(_NUMBERS[marker])
        return np.frombuffer(self.take(self.length() * dtype.itemsize), dtype)
