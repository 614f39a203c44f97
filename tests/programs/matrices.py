"""Asks for the matrix shapes through the real loader, and multiplies: matrices.py SPIRV. Prints what it found as JSON.

The system's registry may be older than the extension, so its two structures are spelt out here, from the specification.
"""

import ctypes
import json
import sys
from pathlib import Path

import numpy as np

from tests.vulkan_client import Gpu


def structure(*members):
    fields = [("sType", ctypes.c_int), ("pNext", ctypes.c_void_p), *((name, ctypes.c_uint32) for name in members)]
    return type("Structure", (ctypes.Structure,), {"_fields_": fields})


MEMBERS = "MSize", "NSize", "KSize", "AType", "BType", "CType", "ResultType", "saturatingAccumulation", "scope"
Shape, Limits = structure(*MEMBERS), structure("stages")
Properties2 = structure(*(f"word{index}" for index in range(256)))


def call(gpu, name, *pointers):
    prototype = ctypes.CFUNCTYPE(ctypes.c_int, *[ctypes.c_void_p] * (1 + len(pointers)))
    return prototype(gpu.instance.find(name))(gpu.physical, *(each and ctypes.byref(each) for each in pointers))


def shapes(gpu):
    name, count = "vkGetPhysicalDeviceCooperativeMatrixPropertiesKHR", (ctypes.c_uint32 * 1)()
    assert call(gpu, name, count, None) == 0
    found = (Shape * count[0])(*[Shape(1000506001)] * count[0])
    assert call(gpu, name, count, found) == 0
    return [[getattr(each, member) for member in MEMBERS] for each in found]


def stages(gpu):
    limits = Limits(1000506002)
    call(gpu, "vkGetPhysicalDeviceProperties2", Properties2(1000059001, ctypes.addressof(limits)))
    return limits.stages


def multiply(gpu, code, left, right):
    buffers = [gpu.buffer(each) for each in (left, right, np.zeros(left.shape, np.float32))]
    layout = gpu.layout(set_layout := gpu.set_layout(*["STORAGE_BUFFER"] * 3))
    descriptors = gpu.descriptor_set(set_layout, *(("STORAGE_BUFFER", each) for each in buffers))
    module = gpu.device.CreateShaderModule(codeSize=len(code), pCode=code)
    stage = {"stage": "COMPUTE", "module": module, "pName": "main"}
    (pipeline,) = gpu.device.CreateComputePipelines(None, stage=stage, layout=layout)
    with gpu.commands() as commands:
        commands.CmdBindPipeline("COMPUTE", pipeline)
        commands.CmdBindDescriptorSets("COMPUTE", layout, 0, [descriptors], [])
        commands.CmdDispatch(len(left) // 16, len(left) // 16, 1)
    return buffers[2].array.reshape(left.shape).tolist()


if __name__ == "__main__":
    gpu, (left, right) = Gpu(), np.random.default_rng(0).integers(-9, 10, (2, 64, 64)).astype(np.float16)
    product = multiply(gpu, Path(sys.argv[1]).read_bytes(), left, right)
    found = {"shapes": shapes(gpu), "stages": stages(gpu), "factors": [left.tolist(), right.tolist()]}
    print(json.dumps(found | {"product": product}))
    gpu.close()
