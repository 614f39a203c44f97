"""Builds glTF files."""

import base64
import io
import json
import struct

import numpy as np
from PIL import Image

COMPONENTS = {"int8": 5120, "uint8": 5121, "int16": 5122, "uint16": 5123, "uint32": 5125, "float32": 5126}
TYPES = {1: "SCALAR", 2: "VEC2", 3: "VEC3", 4: "VEC4", 16: "MAT4"}
SQUARE = np.float32([(-1, -1, 0), (1, -1, 0), (1, 1, 0), (-1, 1, 0)])
SQUARE_INDICES, SQUARE_UVS = [0, 1, 2, 0, 2, 3], np.float32([(0, 1), (1, 1), (1, 0), (0, 0)])


def encoded(picture, format="PNG", **options):
    picture = picture if isinstance(picture, Image.Image) else Image.fromarray(np.uint8(picture))
    picture.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def data_uri(data):
    return f"data:application/octet-stream;base64,{base64.b64encode(data).decode()}"


class Gltf:
    """Each method adds something, and returns its index."""

    def __init__(self):
        self.json, self.data = {"asset": {"version": "2.0"}}, bytearray()

    def add(self, table, **members):
        self.json.setdefault(table, []).append(members)
        return len(self.json[table]) - 1

    def view(self, data, **members):
        self.data += bytes(-len(self.data) % 4)
        index = self.add("bufferViews", buffer=0, byteOffset=len(self.data), byteLength=len(data), **members)
        self.data += data
        return index

    def accessor(self, values, dtype=np.float32, **members):
        values = np.asarray(values, dtype).reshape(len(values), -1)
        layout = {"componentType": COMPONENTS[values.dtype.name], "count": len(values), "type": TYPES[values.shape[1]]}
        return self.add("accessors", bufferView=self.view(values.tobytes()), **layout, **members)

    def texture(self, texels, **sampler):
        data = texels if isinstance(texels, bytes) else encoded(texels)
        image = self.add("images", bufferView=self.view(data), mimeType="image/png")
        return {"index": self.add("textures", source=image, sampler=self.add("samplers", **sampler))}

    def mesh(self, positions=SQUARE, indices=SQUARE_INDICES, *, material=None, mode=4, **attributes):
        given = {"POSITION": positions} | attributes
        accessors = {key: each if isinstance(each, int) else self.accessor(each) for key, each in given.items()}
        primitive = {"attributes": accessors, "mode": mode}
        if indices is not None:
            primitive["indices"] = self.accessor(np.ravel(indices), np.uint32)
        if material is not None:
            primitive["material"] = self.add("materials", **material)
        return self.add("meshes", primitives=[primitive])

    def node(self, mesh=None, **members):
        return self.add("nodes", **({} if mesh is None else {"mesh": mesh}), **members)

    def save(self, path, uri=None):
        """With a `uri`, the caller writes the buffer's file."""
        is_binary, data = path.suffix.lower() == ".glb", bytes(self.data + bytes(-len(self.data) % 4))
        buffer = {"byteLength": len(self.data)} | ({} if is_binary else {"uri": uri or data_uri(data)})
        text = json.dumps({"buffers": [buffer]} | self.json).encode()
        if is_binary:
            text += b" " * (-len(text) % 4)
            chunks = struct.pack("<I4s", len(text), b"JSON") + text + struct.pack("<I4s", len(data), b"BIN") + data
            text = struct.pack("<4sII", b"glTF", 2, 12 + len(chunks)) + chunks
        path.write_bytes(text)
        return path


def square(material=None, **mesh):
    gltf = Gltf()
    gltf.node(gltf.mesh(material=material, **mesh))
    return gltf


def grid_indices(rows, columns):
    """Anticlockwise, if rows run downwards."""
    first = np.arange(rows * columns).reshape(rows, columns)[:-1, :-1].reshape(-1, 1)
    return (first + np.array([0, columns, 1, 1, columns, columns + 1])).reshape(-1, 3)


def sphere(rows=16, columns=32):
    """Positions, which are also the normals; triangles; and texture coordinates."""
    v, u = np.mgrid[0 : 1 : rows * 1j, 0 : 1 : columns * 1j].reshape(2, -1)
    ring = np.sin(np.pi * v)
    positions = np.stack([ring * np.sin(2 * np.pi * u), np.cos(np.pi * v), ring * np.cos(2 * np.pi * u)], 1)
    return positions, grid_indices(rows, columns), np.stack([u, v], 1)
