"""Opens files of named arrays as trees: NumPy archives and MATLAB files."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from kinema._formats.array_tree import convert_tree
from kinema._formats.protocol import Reply, Request, check_decoded_size, is_time_name


def read_npz(request: Request) -> Iterator[Reply]:
    arrays: dict[str, Any] = {}
    archive: Any
    with request.path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        members = archive.zip.infolist()
        check_decoded_size(sum(item.file_size for item in members), request.source_name)
        for name in archive:
            try:
                arrays[name] = archive[name]
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                arrays[name] = None  # Unpickling could run code.
    for name, array in list(arrays.items()):
        if isinstance(array, np.ndarray) and array.dtype.kind in "mM" and array.size > 1:
            seconds = (arrays.pop(name) - array.flat[0]) / np.timedelta64(1, "s")
            arrays[name if is_time_name(name) else f"{name}/time_s"] = seconds
    return convert_tree(arrays, request, "NumPy archive")


def _load_matlab_node(node: Any) -> Any:
    """Convert a variable of version 7.3 to what `scipy.io.loadmat` gives for earlier versions."""
    import h5py

    attributes = node.attrs
    if isinstance(node, h5py.Group):
        if "MATLAB_sparse" in attributes:
            return None
        fields = {name: _load_matlab_node(node[name]) for name in node if not name.startswith("#")}
        # The fields of a struct array are references to each element's value, and have no class.
        if fields and not any("MATLAB_class" in node[name].attrs for name in fields):
            elements = zip(*fields.values(), strict=True)
            return [dict(zip(fields, values, strict=True)) for values in elements]
        return fields
    is_opaque = "MATLAB_empty" in attributes or "MATLAB_object_decode" in attributes
    if is_opaque or attributes.get("MATLAB_class") == b"char":
        return None
    if h5py.check_ref_dtype(node.dtype):
        return [_load_matlab_node(node.file[reference]) for reference in node[()].flat]
    return None if node.dtype.names else node[()].T.squeeze()  # Complex numbers have two fields.


def read_matlab(request: Request) -> Iterator[Reply]:
    with request.path.open("rb") as file:
        if file.read(10) == b"MATLAB 7.3":
            import h5py

            with h5py.File(request.path, "r") as root:
                variables = {name: _load_matlab_node(root[name]) for name in root if name[0] != "#"}
        else:
            from scipy.io import matlab

            file.seek(0)
            variables = {
                name: None if isinstance(value, matlab.MatlabOpaque) else value
                for name, value in matlab.loadmat(file, simplify_cells=True).items()
                if not name.startswith("__")
            }
    return convert_tree(variables, request, "MATLAB file")
