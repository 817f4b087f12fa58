"""Reads the marker positions of a C3D file, with ezc3d."""

import struct
from collections.abc import Iterator

import ezc3d

from kinema._formats.isolation import read_in_worker
from kinema._formats.protocol import Block, Note, Reply, Request, Table, name_components
from kinema.errors import InvalidInput

_BLOCK_BYTES = 512
# For each processor type, the byte order and the offset of the byte with the scale's sign.
_PROCESSORS = {b"\x54": ("<", 15), b"\x55": ("<", 13), b"\x56": (">", 12)}


def _read_marker_count(request: Request) -> int:
    """Also refuse a truncated file, from which ezc3d returns wrong frames."""
    with request.path.open("rb") as file:
        header = file.read(_BLOCK_BYTES)
        if len(header) < _BLOCK_BYTES or header[1] != 0x50:
            raise InvalidInput(f"{request.source_name} does not start with a C3D header")
        file.seek(max(header[0] - 1, 0) * _BLOCK_BYTES + 3)
        order, sign_offset = _PROCESSORS.get(file.read(1), _PROCESSORS[b"\x54"])
    points, analogs, first, last, data_block = struct.unpack_from(f"{order}2x4H6xH", header)
    frame_bytes = (4 * points + analogs) * (4 if header[sign_offset] & 0x80 else 2)
    expected = (data_block - 1) * _BLOCK_BYTES + (last - first + 1) * frame_bytes
    if (size := request.path.stat().st_size) < expected:
        raise InvalidInput(f"{request.source_name} is truncated: it has {size} of {expected} bytes")
    return int(points)


def read_c3d(request: Request) -> list[Reply]:
    """Read the file in a worker, since ezc3d trusts the sizes that it states."""
    return read_in_worker(_decode_c3d, request)


def _decode_c3d(request: Request) -> Iterator[Reply]:
    """Read the markers, or the analog channels if there are no markers."""
    marker_count = _read_marker_count(request)
    content = ezc3d.c3d(str(request.path))
    points, analogs = content["data"]["points"], content["data"]["analogs"]
    if points.size and points.shape[1] != marker_count:
        raise ValueError(f"its header has {marker_count} markers, but POINT:USED {points.shape[1]}")
    parameters = content["parameters"]["POINT" if points.size else "ANALOG"]
    # A parameter holds at most 255 labels, and LABELS2 and so on hold the rest.
    keys = sorted(
        (key for key in parameters if key.startswith("LABELS")), key=lambda k: (len(k), k)
    )
    labels = [label.strip() for key in keys for label in parameters[key]["value"]]
    labels += [
        f"channel{index}" for index in range(len(labels), points.shape[1] or analogs.shape[1])
    ]
    if points.size:
        # The axes are (x y z 1, marker, frame), and an occluded marker is NaN.
        cells = points[:3].T.reshape(points.shape[2], -1)
        names = [name for label in labels for name in name_components(label, "XYZ")]
        block = Block(
            names[: cells.shape[1]], cells, unit="".join(parameters["UNITS"]["value"][:1])
        )
        if analogs.size:
            yield Note(
                f"The {analogs.shape[1]} analog channels of {request.source_name} are not read"
            )
    else:
        block = Block(labels[: analogs.shape[1]], analogs[0].T)
    yield Table(request.source_name, "C3D", [block], parameters["RATE"]["value"][0])
