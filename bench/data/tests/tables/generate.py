"""Writes one small table in each binary format, with the libraries that users write them with.

Run it in this folder; it needs numpy, scipy, h5py, hdf5storage, pandas and pyarrow.
"""

import h5py
import hdf5storage
import numpy as np
import pandas as pd
import scipy.io
import scipy.sparse

X = np.array([[1.0, 0, 2], [0, 3, 0], [4, 5, 0], [0, 0, 6]])
Y = np.array([7, -1, 7, 2])
NAMES = ["cat", "zebra", "cat", "émeu"]
HOLED = X.copy()
HOLED[2, 1] = np.nan

TYPES = ["float32", "int8", "uint8", "int16", "uint16", "int32", "uint32", "int64", "uint64"]
ARRAYS = {
    "x": X,
    "columns": X.T,
    **{name: X.astype(name) for name in TYPES},
    "holed": HOLED,
    "square": X[:, [0, 1, 2, 2]],
    "complex": X * 1j,
    "y": Y,
    "y_double": Y.astype(float).reshape(-1, 1),
    "y_large": np.array([2**53, 2**53 + 1, 0, 0]),
}
CELLS = np.array(NAMES, dtype=object)
SPARSE = scipy.sparse.csc_matrix(X)

MAT = {**ARRAYS, "sparse": SPARSE, "chars": NAMES, "cells": CELLS, "notes": {"by": "me"}}
MAT |= {f"sparse_{name}": SPARSE.astype(name) for name in TYPES}
scipy.io.savemat("plain.mat", MAT)
scipy.io.savemat("compressed.mat", MAT, do_compression=True)

hdf5storage.savemat(
    "hdf5.mat", {**ARRAYS, "cells": CELLS}, truncate_existing=True, store_python_metadata=False
)
with h5py.File("hdf5.mat", "a") as file:
    group = file.create_group("sparse")
    group.attrs.update(MATLAB_class=np.bytes_("double"), MATLAB_sparse=np.uint64(len(X)))
    group["data"] = SPARSE.data
    group["ir"] = SPARSE.indices.astype("uint64")
    group["jc"] = SPARSE.indptr.astype("uint64")
    file["chars"] = np.array([[ord(c) for c in name.ljust(5)] for name in NAMES], "uint16").T
    file["chars"].attrs["MATLAB_class"] = np.bytes_("char")

np.savez_compressed(
    "arrays.npz",
    allow_pickle=True,
    **ARRAYS,
    half=X.astype("float16"),
    swapped=X.astype(">f8"),
    chars=NAMES,
    pickled=CELLS,
)
np.save("x.npy", np.asfortranarray(X))
np.save("y.npy", Y)

FRAME = pd.DataFrame({"a": X[:, 0], "b": X[:, 1].astype("int16"), "c": X[:, 2].astype("float32")})
FRAME.assign(y=Y).set_axis([9, 3, 5, 1]).to_parquet("columns.parquet")
pd.DataFrame({"file": NAMES, "x": list(X), "name": pd.Categorical(NAMES)}).to_parquet(
    "lists.parquet", compression="zstd"
)
pd.DataFrame({"ragged": [[1.0], [1.0, 2.0]], "holed": [1.0, None], "y": [0, 1]}).to_parquet(
    "faulty.parquet"
)
