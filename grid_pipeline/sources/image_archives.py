"""CIFAR-10 and SVHN, read from their official archives."""

import re
import tarfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from grid_pipeline.errors import GridError

PICTURE = (3, 32, 32)
CLASSES = 10
CIFAR_RECORD_BYTES = 1 + 3 * 32 * 32
CIFAR_BATCH = re.compile(r"(^|/)(?P<part>data|test)_batch(_\d+)?\.bin$")
MOST_PICTURES = 200_000
"""Above SVHN's 73,257 for training, and below the 531,131 of its unused `extra` file."""
CLASS_NAMES = {
    "cifar10": (
        *("airplane", "automobile", "bird", "cat", "deer"),
        *("dog", "frog", "horse", "ship", "truck"),
    ),
    "svhn": tuple("0123456789"),
}
EXPECTED = "Add cifar-10-binary.tar.gz, or SVHN's train_32x32.mat and test_32x32.mat."

Dataset = Literal["cifar10", "svhn"]


class Pictures(NamedTuple):
    """Bytes shaped (count, 3, 32, 32), their classes, and which are in the official test part."""

    pixels: NDArray[np.uint8]
    labels: NDArray[np.int64]
    is_test: NDArray[np.bool_]


def dataset_of(path: Path) -> Dataset:
    with path.open("rb") as file:
        return "svhn" if file.read(6) == b"MATLAB" else "cifar10"


def look(path: Path) -> str:
    """Check the start of a file, and say what it holds."""
    if dataset_of(path) == "svhn":
        return f"SVHN, {_svhn_count(path):,} {'test' if _is_svhn_test(path) else 'training'} images"
    next(_cifar_batches(path))
    return "CIFAR-10, binary archive"


def read_pictures(path: Path) -> Pictures:
    if dataset_of(path) == "svhn":
        return _read_svhn(path)
    return Pictures(*map(np.concatenate, zip(*_cifar_batches(path), strict=True)))


def _check_count(path: Path, count: int) -> None:
    if count > MOST_PICTURES:
        raise GridError(f"{path.name} holds over {MOST_PICTURES:,} images. {EXPECTED}")


def _cifar_batches(path: Path) -> Iterator[Pictures]:
    count = 0
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                named = CIFAR_BATCH.search(member.name)
                if named and member.isfile() and (file := archive.extractfile(member)):
                    count += member.size // CIFAR_RECORD_BYTES
                    _check_count(path, count)
                    where = f"{path.name}: {member.name}"
                    yield _cifar_batch(file.read(), where, is_test=named["part"] == "test")
    except (tarfile.TarError, EOFError, OSError, zlib.error) as error:
        raise GridError(f"{path.name} is cut short or is not an archive. {EXPECTED}") from error
    if count == 0:
        raise GridError(
            f"{path.name} holds no data_batch_N.bin. CIFAR-10's Python version is pickled, and "
            f"is not read. {EXPECTED}"
        )


def _cifar_batch(content: bytes, where: str, *, is_test: bool) -> Pictures:
    if len(content) % CIFAR_RECORD_BYTES:
        raise GridError(f"{where} ends in the middle of an image. Download the archive again.")
    records = np.frombuffer(content, np.uint8).reshape(-1, CIFAR_RECORD_BYTES)
    labels = records[:, 0].astype(np.int64)
    if (labels >= CLASSES).any():
        raise GridError(f"{where} has a label above 9, so it is not CIFAR-10. {EXPECTED}")
    return Pictures(records[:, 1:].reshape(-1, *PICTURE), labels, np.full(len(labels), is_test))


def _is_svhn_test(path: Path) -> bool:
    name = path.name.lower()
    if ("test" in name) == ("train" in name):
        raise GridError(f"The name {path.name} must say which part of SVHN it is. {EXPECTED}")
    return "test" in name


def _svhn_count(path: Path) -> int:
    from scipy.io import matlab  # Slow to import, and `add` seldom needs it.

    try:
        shapes = {name: shape for name, shape, _ in matlab.whosmat(path)}
    except (
        matlab.MatReadError,
        NotImplementedError,
        LookupError,
        ValueError,
        OSError,
        zlib.error,
    ) as error:
        raise GridError(f"{path.name} is not a readable MATLAB 5 file. {EXPECTED}") from error
    pixels = shapes.get("X", ())
    if len(pixels) != 4 or pixels[:3] != (32, 32, 3) or shapes.get("y") != (pixels[3], 1):
        raise GridError(f"{path.name} lacks X of 32 × 32 × 3 × N or y of N × 1. {EXPECTED}")
    _check_count(path, pixels[3])
    return pixels[3]


def _read_svhn(path: Path) -> Pictures:
    from scipy.io import matlab

    is_test = np.full(_svhn_count(path), _is_svhn_test(path))
    try:
        content = matlab.loadmat(path, variable_names=("X", "y"))
    except (matlab.MatReadError, ValueError, OSError, zlib.error) as error:
        raise GridError(f"{path.name} is cut short or damaged. Download it again.") from error
    digits = content["y"].ravel()
    if content["X"].dtype != np.uint8 or not np.isin(digits, range(1, CLASSES + 1)).all():
        raise GridError(f"{path.name} is not SVHN, which has byte pixels and y from 1 to 10.")
    # SVHN writes the digit 0 as 10.
    return Pictures(content["X"].transpose(3, 2, 0, 1), digits.astype(np.int64) % CLASSES, is_test)
