"""Encoding pictures of the table as an animation. A frame stores only the pixels that changed."""

from collections.abc import Iterable

import numpy as np
from PIL import GifImagePlugin, Image

from solitaire_envs.drawing.colours import palette

_KEEP_PREVIOUS_FRAME = 1
_TRAILER = b";"


def encode_gif(pictures: Iterable[tuple[Image.Image, float]]) -> bytes:
    """A looping GIF, from each picture and the seconds for which it shows.

    Pillow's own `save` would hold every frame in memory, which a long game cannot afford.
    """
    swatch = Image.new("P", (1, 1))
    swatch.putpalette(palette())
    transparent = len(palette()) // 3
    chunks: list[bytes] = []
    previous = None
    for picture, seconds in pictures:
        frame = picture.quantize(palette=swatch, dither=Image.Dither.NONE)
        pixels = np.array(frame)
        left = top = 0
        if previous is None:
            frame.putpalette([*palette(), 0, 0, 0])
            chunks += GifImagePlugin.getheader(frame, info={"loop": 0})[0]
        else:
            changed = pixels != previous
            frame.frombytes(np.where(changed, pixels, transparent).astype(np.uint8).tobytes())
            left, top, right, bottom = Image.fromarray(changed).getbbox() or (0, 0, 1, 1)
            frame = frame.crop((left, top, right, bottom))
        chunks += GifImagePlugin.getdata(
            frame,
            (left, top),
            duration=round(seconds * 1000),
            transparency=transparent,
            disposal=_KEEP_PREVIOUS_FRAME,
        )
        previous = pixels
    return b"".join([*chunks, _TRAILER])
