"""From a coordinate to the texels that it falls between, along one axis."""

from typing import NamedTuple

from vkemu.hw.jit.lanes import F32, I32, Value
from vkemu.hw.spec.descriptors import Wrap

_FAR = 2.0**20  # Texels. No offset brings a place this far out back into an image.


class Taps(NamedTuple):
    """One or two texels, and the second one's weight."""

    places: list[Value]
    weight: Value
    in_border: list[Value] | None = None


def straddle(position: Value, linear: Value | bool) -> Taps:
    """`position` is in texels. Where `linear` differs among the lanes, the others give no weight to the second."""
    if linear is False:
        return Taps([position.apply("floor").to(I32)], position)
    position = position - 0.5 if linear is True else linear.select(position - 0.5, position.apply("floor"))
    floor = position.apply("floor")
    first = floor.to(I32)
    return Taps([first, first + 1], position - floor)


def find_taps(
    coordinate: Value, size: Value, wrap: Wrap, linear: Value | bool, offset: Value | None, *, normalised: bool
) -> Taps:
    """The clamps also tame NaN and infinity: whatever a lane holds, its texels are inside the level."""
    repeats, period = wrap in (Wrap.REPEAT, Wrap.MIRRORED_REPEAT), size
    if wrap is Wrap.MIRRORED_REPEAT:  # That is repeating an image of twice the size.
        coordinate, period = coordinate * 0.5 if normalised else coordinate, size * 2
    if repeats and normalised:
        position = (coordinate - coordinate.apply("floor")).clamp(0, 1 - 2.0**-24) * period.to(F32)
    else:
        position = (coordinate * size.to(F32) if normalised else coordinate).clamp(-_FAR, _FAR)
    places, weight, _ = straddle(position, linear)
    if offset is not None:
        places = [place + offset for place in places]
    last = period - 1
    if repeats:
        if offset is not None or not normalised:
            places = [_modulo(place, period) for place in places]
        elif len(places) > 1:  # At most one texel on each side is left to wrap.
            places = [(places[0] < 0).select(last, places[0]), (places[1] > last).select(0, places[1])]
        return Taps([each.minimum(last - each) for each in places] if wrap is Wrap.MIRRORED_REPEAT else places, weight)
    if wrap is Wrap.MIRROR_CLAMP_TO_EDGE:
        places = [place.maximum(~place) for place in places]
    in_border = [(place < 0) | (place > last) for place in places] if wrap is Wrap.CLAMP_TO_BORDER else None
    return Taps([place.clamp(0, last) for place in places], weight, in_border)


def _modulo(place: Value, period: Value) -> Value:
    """Hosts have no vector division of integers, and floats hold these exactly."""
    turns = ((place.to(F32) + 0.5) / period.to(F32)).apply("floor").to(I32)
    return place - turns * period
