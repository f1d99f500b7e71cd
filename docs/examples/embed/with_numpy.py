"""Runs a kernel on NumPy arrays in place, and reads a job's results through DLPack. Needs NumPy 2.1.

python with_numpy.py <prefix>/lib/libweft.so
"""

import ctypes as c
import sys
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

lib = c.CDLL(sys.argv[1])
lib.weft_last_error.restype = c.c_char_p
c.pythonapi.PyCapsule_New.restype = c.py_object
c.pythonapi.PyCapsule_GetPointer.restype = c.c_void_p
Extents = c.c_int64 * 4
# A capsule points to its name, so both names must outlive it.
CAPSULE_NAME, USED_CAPSULE_NAME = b"dltensor_versioned", b"used_dltensor_versioned"


class Memory(c.Structure):
    _fields_ = (
        ("data", c.c_void_p),
        ("rank", c.c_int32),
        ("read_only", c.c_int32),
        ("shape", Extents),
        ("strides", Extents),
    )


class Argument(c.Structure):
    _fields_ = (("handle", c.c_void_p), ("value", c.c_void_p), ("bytes", c.c_size_t))


def call_api(function: str, *arguments: Any) -> None:
    encoded = [a.encode() if isinstance(a, str) else a for a in arguments]
    if getattr(lib, "weft_" + function)(*encoded) != 0:
        raise RuntimeError(lib.weft_last_error().decode(errors="replace"))


class Handle(c.c_void_p):
    """A handle returned by a C API function. It retains the arguments, and is released when collected."""

    def __init__(self, function: str, *arguments: Any) -> None:
        call_api(function, *arguments, c.byref(self))
        self.retained = list(arguments)
        weakref.finalize(self, lib.weft_release, c.c_void_p(self.value))


def wrap_array(device: Handle, array: NDArray[np.float32]) -> Handle:
    read_only = not array.flags.writeable
    memory = Memory(array.ctypes.data, array.ndim, read_only, Extents(*array.shape), Extents(*array.strides))
    handle = Handle("array_wrap", device, Handle("type_find", None, "float32"), c.byref(memory), None, None)
    handle.retained.append(array)
    return handle


def import_dlpack(device: Handle, array: NDArray[np.float32]) -> Handle:
    capsule = c.py_object(array.__dlpack__(max_version=(1, 0)))
    tensor = c.c_void_p(c.pythonapi.PyCapsule_GetPointer(capsule, CAPSULE_NAME))
    handle = Handle("array_from_dlpack_versioned", device, tensor, None)
    c.pythonapi.PyCapsule_SetName(capsule, USED_CAPSULE_NAME)  # Weft now owns the tensor.
    return handle


class DlpackExporter:
    """The argument of `np.from_dlpack` for an array on the CPU."""

    def __init__(self, array: Handle) -> None:
        self.array = array

    def __dlpack__(self, **_options: Any) -> Any:
        tensor = c.c_void_p()
        call_api("array_to_dlpack_versioned", self.array, None, c.byref(tensor))
        return c.pythonapi.PyCapsule_New(tensor, CAPSULE_NAME, None)


SOURCE = """
import warp as wp

@wp.kernel
def saxpy(a: float, x: wp.array[float], y: wp.array[float]):
    y[wp.tid()] += a * x[wp.tid()]
"""


def main() -> None:
    device = Handle("device_open", "cpu", None)
    saxpy = Handle("source_kernel", Handle("source_from_text", SOURCE, "saxpy.py"), "saxpy")
    table: np.ndarray = np.arange(2000, dtype=np.float32).reshape(1000, 2)
    ones = np.broadcast_to(np.float32(1), len(table))
    expected = table[:, 1] + 0.5 * ones
    a, x, y = c.c_float(0.5), wrap_array(device, ones), import_dlpack(device, table[:, 1])
    arguments = (Argument * 3)(Argument(None, c.addressof(a), c.sizeof(a)), Argument(x), Argument(y))
    call_api("launch", device, saxpy, 1, Extents(len(table)), arguments, c.c_size_t(3))
    call_api("device_synchronize", device)
    np.testing.assert_array_equal(table[:, 1], expected)
    np.testing.assert_equal(np.from_dlpack(DlpackExporter(x)).flags.writeable, False)
    np.testing.assert_equal(np.from_dlpack(DlpackExporter(y)).flags.writeable, True)

    result = Handle("job_run", device, '{"job": "tracks", "num_envs": 64}', None, None)
    centers = np.from_dlpack(DlpackExporter(Handle("result_array", result, "center")))
    np.testing.assert_equal(np.isfinite(centers[:, 0]).all(), True)
    print(f"{len(centers)} tracks with {np.isfinite(centers[..., 0]).sum()} points")


if __name__ == "__main__":
    main()
