"""As much of Tenon's C API as the sharing tests use, through ctypes, on cuda:0."""

import ctypes
import struct
from ctypes import POINTER, byref, c_char_p, c_int32, c_int64, c_size_t, c_uint8, c_uint32, c_void_p
from pathlib import Path

HERE = Path(__file__).parent
CPU, CUDA = 1, 2
INT, FLOAT, TENSOR, MAP, RAW_STRING = 1, 3, 70, 72, 8
OBJECT_HEADER_BYTES = 24


class DLTensor(ctypes.Structure):
    _fields_ = [
        ("data", c_void_p),
        ("device", c_int32 * 2),
        ("ndim", c_int32),
        ("dtype", c_uint8 * 4),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_int64),
    ]


class DLManagedTensor(ctypes.Structure):
    _fields_ = [
        ("view", DLTensor),
        ("context", c_void_p),
        ("deleter", ctypes.CFUNCTYPE(None, c_void_p)),
    ]


class Any(ctypes.Structure):
    _fields_ = [("type", c_int32), ("padding", c_int32), ("bits", c_int64)]


class LaunchConfig(ctypes.Structure):
    _fields_ = [
        ("grid", c_uint32 * 3),
        ("block", c_uint32 * 3),
        ("shared_bytes", c_uint32),
        ("num_attributes", c_int32),
        ("attributes", c_void_p),
    ]


def floats(data, device_type, count):
    return DLTensor(data, (device_type, 0), 1, (2, 32, 1, 0), (c_int64 * 1)(count))


def _python(name, result, *parameters):
    return ctypes.PYFUNCTYPE(result, *parameters)((name, ctypes.pythonapi))


new_capsule = _python("PyCapsule_New", ctypes.py_object, c_void_p, c_char_p, c_void_p)
_capsule_name = _python("PyCapsule_GetName", c_char_p, ctypes.py_object)
_capsule_pointer = _python("PyCapsule_GetPointer", c_void_p, ctypes.py_object, c_char_p)
_rename_capsule = _python("PyCapsule_SetName", c_int32, ctypes.py_object, c_char_p)
_USED = {b"dltensor": b"used_dltensor", b"dltensor_versioned": b"used_dltensor_versioned"}


def consume(capsule):
    """Takes over a DLPack capsule. Gives its pointer, and whether it is versioned."""
    name = _capsule_name(capsule)
    pointer = _capsule_pointer(capsule, name)
    _rename_capsule(capsule, _USED[name])
    return c_void_p(pointer), name != b"dltensor"


library = ctypes.CDLL(str(HERE / "lib" / "libtvm_ffi.so"))


def call(name, *args):
    if getattr(library, name)(*args) != 0:
        error = c_void_p()
        library.TVMFFIErrorMoveFromRaised(byref(error))
        cell = (c_size_t * 4).from_address(error.value + OBJECT_HEADER_BYTES)
        raise RuntimeError(f"{name}: {ctypes.string_at(cell[2], cell[3]).decode()}")


def make(name, *args):
    """Calls a function whose last parameter receives a handle."""
    out = c_void_p()
    call(name, *args, byref(out))
    return out


def device_property(key):
    name = ctypes.create_string_buffer(b"ffi.MapGetItem")
    get = make("TVMFFIFunctionGetGlobal", (c_size_t * 2)(ctypes.addressof(name), len(name.value)))
    text, result = ctypes.create_string_buffer(key.encode()), Any()
    properties = make("TenonDeviceProperties", CUDA, 0)
    args = (Any * 2)((MAP, 0, properties.value), (RAW_STRING, 0, ctypes.addressof(text)))
    call("TVMFFIFunctionCall", get, args, 2, byref(result))
    assert result.type == INT
    return result.bits


class Stream:
    """A new stream, or a framework's. It is never released, since that might wait for it."""

    def __init__(self, native=None):
        if native is None:
            self.handle = make("TenonStreamCreate", CUDA, 0)
        else:
            self.handle = make("TenonStreamWrap", CUDA, 0, c_void_p(native), None, None)
        self.native = make("TenonStreamGetNative", self.handle).value
        self.kernel = None

    def synchronize(self):
        call("TenonStreamSynchronize", self.handle)

    def add(self, tensor, value, seconds=0.0):
        """Queues a kernel that dawdles, then adds `value` to each element."""
        if not self.kernel:
            ptx = (HERE / "kernels.ptx").read_bytes()
            image = make("TenonImageLoad", CUDA, 0, ptx, c_size_t(len(ptx)))
            parameters = b"pointer, int32, float32, int64"
            self.kernel = make("TenonImageGetKernel", image, b"add_slowly", parameters)
        args = (Any * 4)(
            (TENSOR, 0, tensor.handle.value),
            (INT, 0, tensor.count),
            (FLOAT, 0, *struct.unpack("q", struct.pack("d", value))),
            (INT, 0, int(seconds * 1e9)),
        )
        config = LaunchConfig((1, 1, 1), (tensor.count, 1, 1))
        call("TenonKernelLaunch", self.kernel, self.handle, byref(config), args, len(args))


class Tensor:
    """A vector of float32 whose work is on one stream."""

    def __init__(self, handle, stream):
        self.handle, self.stream = handle, stream
        view = DLTensor.from_address(handle.value + OBJECT_HEADER_BYTES)
        self.pointer, self.count = view.data + view.byte_offset, view.shape[0]
        self.device = tuple(view.device)

    @classmethod
    def of(cls, values, stream):
        tensor = cls(make("TenonTensorEmpty", byref(floats(None, CUDA, len(values)))), stream)
        tensor._copy((ctypes.c_float * len(values))(*values), upload=True)
        return tensor

    @classmethod
    def from_dlpack(cls, array, stream):
        pointer, versioned = consume(array.__dlpack__(stream=stream.native, max_version=(1, 0)))
        name = "TVMFFITensorFromDLPack" + ("Versioned" if versioned else "")
        return cls(make(name, pointer, 0, 0), stream)

    def _copy(self, buffer, upload):
        view = floats(ctypes.addressof(buffer), CPU, self.count)
        host = make("TenonTensorWrap", byref(view), c_int64(0), None, None)
        ends = (host, self.handle) if upload else (self.handle, host)
        call("TenonStreamCopy", self.stream.handle, *ends)
        self.stream.synchronize()
        call("TVMFFIObjectDecRef", host)
        return list(buffer)

    def read(self):
        return self._copy((ctypes.c_float * self.count)(), upload=False)

    def references(self):
        return c_uint32.from_address(self.handle.value).value

    def release(self):
        call("TVMFFIObjectDecRef", self.handle)
        self.handle = None

    def __dlpack_device__(self):
        return self.device

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        if stream == 2:  # the per-thread stream, which cannot be wrapped
            self.stream.synchronize()
        elif stream != -1:
            event = make("TenonEventCreate", CUDA, 0)
            call("TenonEventRecord", event, self.stream.handle)
            call("TenonStreamWaitEvent", Stream(0 if stream in (None, 1) else stream).handle, event)
        if max_version and max_version[0] >= 1:
            pointer = make("TVMFFITensorToDLPackVersioned", self.handle)
            return new_capsule(pointer, b"dltensor_versioned", None)
        return new_capsule(make("TVMFFITensorToDLPack", self.handle), b"dltensor", None)
