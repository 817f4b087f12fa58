"""Decodes the formats that need a library. The C++ readers then interpret the columns."""

import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import IO

from kinema._formats.protocol import Content, Message, Reply, Request, check_decoded_size
from kinema.errors import Error, FileError, InvalidInput

# The module with the function `read_FORMAT`, for each format of src/io/formats/external.cpp.
_MODULES = {
    "bag": "bags",
    "c3d": "c3d",
    "excel": "excel",
    "hdf5": "hdf5",
    "lerobot": "parquet",
    "matlab": "containers",
    "npz": "containers",
    "parquet": "parquet",
}
_DECOMPRESSORS = {".gz": "gzip", ".bz2": "bz2", ".xz": "lzma", ".zst": "zstd", ".zstd": "zstd"}


def _open_compressed(path: Path) -> IO[bytes]:
    name = _DECOMPRESSORS[path.suffix.lower()]
    try:
        module = import_module(f"compression.{name}")  # Python 3.14 and later.
    except ImportError:
        module = import_module("backports.zstd" if name == "zstd" else name)
    file: IO[bytes] = module.open(path, "rb")
    return file


def _decompress(path: Path) -> Iterator[bytes]:
    size = 0
    with _open_compressed(path) as file:
        while chunk := file.read(1 << 20):
            size += len(chunk)
            check_decoded_size(size, str(path))
            yield chunk


def _read_replies(request: Request) -> list[Reply]:
    path = request.path
    if request.format == "compressed":
        content = bytearray()
        for chunk in _decompress(path):
            content += chunk
        return [Content(request.source_name, "", content)]
    module = import_module(f"kinema._formats.{_MODULES[request.format]}")
    read = getattr(module, f"read_{request.format}")
    if path.suffix.lower() not in _DECOMPRESSORS or path.is_dir():
        return list(read(request))
    with tempfile.TemporaryDirectory() as directory:  # The libraries need to seek.
        copy = Path(directory, path.stem)
        with copy.open("wb") as file:
            file.writelines(_decompress(path))
        return list(read(replace(request, path=copy)))


def describe_missing_library(error: ImportError, source_name: str) -> ImportError:
    """Return an error that has the install command. Each library's module has its PyPI name."""
    module = (error.name or "").partition(".")[0]
    library = module.replace("backports", "backports.zstd").replace("_", "-")
    return ImportError(f"reading {source_name} needs {library}: pip install {library}")


def decode(fields: Sequence[str], option_template: str = "{}=") -> list[Message]:
    """Answer a request of `kinema::Decoder`. Messages spell options by `option_template`."""
    request = Request.parse(fields, option_template)
    try:
        replies = _read_replies(request)
    except ModuleNotFoundError as error:
        raise describe_missing_library(error, request.source_name) from error
    except Error as error:
        error.options = tuple(
            name for name in ("columns", "time", "topic") if request.spell(name) in str(error)
        )
        raise
    except PermissionError as error:
        raise FileError(f"cannot read {error.filename}: {error.strerror}") from error
    except Exception as error:  # Each library has its own exception types.
        description = "a bag" if request.format == "bag" else f"{request.format} data"
        cause = str(error) or type(error).__name__
        raise InvalidInput(
            f"{request.source_name} cannot be read as {description}: {cause}"
        ) from error
    return [reply.to_message() for reply in replies]
