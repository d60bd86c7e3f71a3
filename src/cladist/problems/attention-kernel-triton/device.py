"""Launch and time a compiled kernel through NVIDIA's driver, in the scorer's own process."""

import ctypes
import time
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from dataclasses import dataclass

import numpy as np

CAPABILITY_MAJOR, CAPABILITY_MINOR = 75, 76  # CUdevice_attribute
MAX_DYNAMIC_SHARED_BYTES = 8  # CUfunction_attribute
WARM_UP_LAUNCHES = 10


@dataclass(frozen=True)
class Kernel:
    cubin: bytes
    grid: list[int]
    threads: int
    shared_bytes: int


class Device:
    """The first GPU. Make it after the fork, since a CUDA context does not survive one."""

    def __init__(self) -> None:
        self._driver = ctypes.CDLL("libcuda.so.1")
        device, context, major, minor = c_int(), c_void_p(), c_int(), c_int()
        self._call("cuInit", 0)
        self._call("cuDeviceGet", byref(device), 0)
        self._call("cuDevicePrimaryCtxRetain", byref(context), device)
        self._call("cuCtxSetCurrent", context)
        self._call("cuDeviceGetAttribute", byref(major), CAPABILITY_MAJOR, device)
        self._call("cuDeviceGetAttribute", byref(minor), CAPABILITY_MINOR, device)
        self.architecture = 10 * major.value + minor.value

    def run(self, kernel: Kernel, inputs: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the output for the stacked q, k and v, and the seconds that it took."""
        module, function, memory = c_void_p(), c_void_p(), c_uint64()
        arrays = np.concatenate([inputs, np.full_like(inputs[:1], np.nan)])
        host, size = c_void_p(arrays.ctypes.data), c_size_t(arrays.nbytes)
        self._call("cuModuleLoadData", byref(module), kernel.cubin)
        self._call("cuModuleGetFunction", byref(function), module, b"attention")
        self._call("cuFuncSetAttribute", function, MAX_DYNAMIC_SHARED_BYTES, kernel.shared_bytes)
        self._call("cuMemAlloc_v2", byref(memory), size)
        addresses = [memory.value + index * arrays[0].nbytes for index in range(len(arrays))]
        # The warm-up sees only zeros, so that it cannot work out the answer ahead of the clock.
        self._call("cuMemsetD8_v2", memory, 0, size)
        for _ in range(WARM_UP_LAUNCHES):
            self._launch(function, kernel, addresses)
        self._call("cuMemcpyHtoD_v2", memory, host, size)
        seconds = self._launch(function, kernel, addresses)
        self._call("cuMemcpyDtoH_v2", host, memory, size)
        self._call("cuMemFree_v2", memory)
        self._call("cuModuleUnload", module)
        return arrays[-1], seconds

    def _launch(self, function: c_void_p, kernel: Kernel, addresses: list[int]) -> float:
        # Triton's kernels end with up to two pointers to scratch memory, which stay null.
        values = [c_uint64(address) for address in (*addresses, 0, 0)]
        arguments = (c_void_p * len(values))(*map(ctypes.addressof, values))
        shape = (*kernel.grid, kernel.threads, 1, 1, kernel.shared_bytes)
        self._call("cuCtxSynchronize")  # every stream, unlike an event or a stream's own wait
        started = time.perf_counter()
        self._call("cuLaunchKernel", function, *shape, None, arguments, None)
        self._call("cuCtxSynchronize")
        return time.perf_counter() - started

    def _call(self, name: str, *arguments: object) -> None:
        if status := getattr(self._driver, name)(*arguments):
            reason = c_char_p()
            self._driver.cuGetErrorString(status, byref(reason))
            raise RuntimeError(f"{name} gave error {status}: {(reason.value or b'').decode()}")
