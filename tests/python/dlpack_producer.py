"""Another library's array, as DLPack describes one."""

import ctypes

CPU, CUDA, OPENCL = 1, 2, 4
FLOAT32, BFLOAT16, FLOAT128 = (2, 32), (4, 16), (2, 128)

Deleter = ctypes.CFUNCTYPE(None, ctypes.c_void_p)


class ManagedTensor(ctypes.Structure):
    _fields_ = [
        ("data", ctypes.c_void_p), ("device", ctypes.c_int32 * 2), ("rank", ctypes.c_int32),
        ("code", ctypes.c_uint8), ("bits", ctypes.c_uint8), ("lanes", ctypes.c_uint16),
        ("shape", ctypes.POINTER(ctypes.c_int64)), ("strides", ctypes.POINTER(ctypes.c_int64)),
        ("offset", ctypes.c_uint64), ("context", ctypes.c_void_p), ("deleter", Deleter)]


new_capsule = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.c_char_p,
                                ctypes.c_void_p)(("PyCapsule_New", ctypes.pythonapi))
open_capsule = ctypes.PYFUNCTYPE(ctypes.POINTER(ManagedTensor), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi))
NAME = b"dltensor"


class Producer:
    def __init__(self, address, shape, strides=None, device=CPU, element=FLOAT32, offset=0):
        def sizes(numbers):
            return numbers and (ctypes.c_int64 * len(numbers))(*numbers)

        self.streams = []
        self.loans = 0
        self.tensor = ManagedTensor(address, (device, 0), len(shape), *element, 1, sizes(shape),
                                    sizes(strides), offset, None, Deleter(self.take_back))

    def take_back(self, _):
        self.loans -= 1

    def __dlpack_device__(self):
        return tuple(self.tensor.device)

    def __dlpack__(self, stream=None):
        self.streams.append(stream)
        self.loans += 1
        return new_capsule(ctypes.addressof(self.tensor), NAME, None)
