"""checksums.py LIBRARY MOUNT PATH...

Prints the SHA-256 of assets, which it reads in place from shared memory. The binding is
ctypes alone: no call needs a macro, a compiler or a wrapper library."""

import hashlib
import os
import sys
from ctypes import CDLL, POINTER, Structure, byref
from ctypes import c_char, c_char_p, c_int, c_size_t, c_uint64, c_void_p

OK = 0


class Asset(Structure):
    _fields_ = [("id", c_uint64)]


class Options(Structure):
    _fields_ = [
        ("socket", c_char_p),
        ("mounts", POINTER(c_char_p)),
        ("manifests", POINTER(c_char_p)),
        ("settings", POINTER(c_char_p)),
        ("config", c_char_p),
        ("daemon", c_char_p),
        ("name", c_char_p),
        ("reserved", c_uint64 * 8),
    ]


CALLS = {
    "assetd_connect": (c_int, [POINTER(Options), POINTER(c_void_p)]),
    "assetd_disconnect": (None, [c_void_p]),
    "assetd_last_error": (c_char_p, [c_void_p]),
    "assetd_acquire": (Asset, [c_void_p, c_char_p, c_void_p]),
    "assetd_release": (None, [c_void_p, Asset]),
    "assetd_wait": (c_int, [c_void_p, Asset, c_int]),
    "assetd_view": (c_int, [c_void_p, Asset, POINTER(c_void_p), POINTER(c_size_t)]),
}


def view_at(address, size):
    """The memory is read-only, so a write must raise an error before it can crash."""
    return memoryview((c_char * size).from_address(address)).cast("B").toreadonly()


def main(library, mount, paths):
    lib = CDLL(library)
    for name, (result, arguments) in CALLS.items():
        call = getattr(lib, name)
        call.restype, call.argtypes = result, arguments
    client = c_void_p()

    def require(status):
        if status != OK:
            sys.exit(lib.assetd_last_error(client).decode(errors="replace"))

    try:
        mounts = (c_char_p * 2)(os.fsencode(mount), None)
        require(lib.assetd_connect(Options(mounts=mounts), byref(client)))
        # Asking for all of them first lets the later ones load while the earlier ones are read.
        assets = [lib.assetd_acquire(client, os.fsencode(path), None) for path in paths]
        for path, asset in zip(paths, assets):
            data, size = c_void_p(), c_size_t()
            require(lib.assetd_wait(client, asset, -1))
            require(lib.assetd_view(client, asset, byref(data), byref(size)))
            view = view_at(data.value, size.value)
            print(f"{hashlib.sha256(view).hexdigest()}  {path}")
            lib.assetd_release(client, asset)
    finally:
        lib.assetd_disconnect(client)


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    main(sys.argv[1], sys.argv[2], sys.argv[3:])
