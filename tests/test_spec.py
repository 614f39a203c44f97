"""The declarations of `hw.spec`, and profiles."""

import random

import numpy as np
import pytest

import vkemu as vk
from vkemu.hw.spec import packets, tiling, transfer_packets
from vkemu.hw.spec.layout import Array, Scalar
from vkemu.hw.spec.packet import PACKETS
from vkemu.hw.spec.profile import load_profile


def random_value(layout, generator):
    if isinstance(layout, Array):
        return [random_value(layout.element, generator) for _ in range(layout.count)]
    if not isinstance(layout, Scalar):
        return layout(**{name: random_value(field, generator) for name, (_, field) in layout.FIELDS.items()})
    return generator.choice(list(layout.enum)) if layout.enum else generator.randrange(128)


def test_packets_survive_encoding_and_parsing():
    generator = random.Random(0)
    stream = [random_value(kind, generator) for kind in list(PACKETS.values()) * 3]
    parsed = list(packets.parse(b"".join(packet.encode() for packet in stream)))
    assert [repr(packet) for packet in parsed] == [repr(packet) for packet in stream]


def test_a_packet_has_the_documented_bytes():
    packet = transfer_packets.CopyBuffer(command=7, source=0x1122, destination=0x3344, length=5)
    assert packet.encode().hex(" ", 8) == "4000200007000000 2211000000000000 4433000000000000 0500000000000000"


def test_a_value_that_does_not_fit_its_field_is_caught():
    with pytest.raises(ValueError, match=r"Draw\.count cannot hold"):
        packets.Draw(count=1 << 32).encode()


def test_tiling_gives_each_texel_its_own_place_and_keeps_quads_together():
    y, x = np.mgrid[:19, :37]
    places = tiling.column_index(x) + tiling.row_index(y, 37)
    assert len(np.unique(places)) == places.size and places.max() < tiling.padded_texels(37, 19)
    assert (places[10:12, 20:22] - places[10, 20]).tolist() == [[0, 1], [2, 3]]


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")]
)
def test_profiles_load_as_editors_save_them(tmp_path, encoding, newline):
    path = tmp_path / "ma carte é.toml"
    path.write_text('description = "Café"\n[memory]\n\tvram_mib = 64\n', encoding, newline=newline)
    profile = load_profile(path, {"memory.system_mib": 32})
    assert (profile.description, profile.vram_mib, profile.system_mib, profile.vector_registers) == (
        "Café",
        64,
        32,
        256,
    )


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"[memory]\nvram_mb = 5", "Did you mean memory.vram_mib"),
        (b"[memory]\nvram_mib = true", "must be a whole number"),
        (b"[memory\n", "line 1"),
        (b"a = " + b"[" * 50_000, "not valid TOML"),
    ],
    ids=range(4),
)
def test_a_bad_profile_is_explained(tmp_path, data, message):
    (path := tmp_path / "bad.toml").write_bytes(data)
    with pytest.raises(vk.InputError, match=message):
        load_profile(path)
