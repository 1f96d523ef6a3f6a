"""Writes one picture in the forms that cameras and editors save. Run it in this folder.

Upright, it is 32 x 16 pixels: orange on the left and blue on the right, or dark and light grey.
"""

import struct
import zlib
from pathlib import Path

from PIL import Image

picture = Image.new("RGB", (32, 16), (200, 100, 50))
picture.paste((20, 60, 180), (16, 0, 32, 16))
grey = Image.new("L", (32, 16), 60)
grey.paste(200, (16, 0, 32, 16))

picture.save("colour-progressive.JPG", quality=95, progressive=True)
picture.convert("CMYK").save("colour-cmyk.jpg", quality=95)
picture.convert("RGBA").save("colour-alpha.png")
picture.quantize(2).save("colour-palette.png")
picture.save("colour-lossy.webp", quality=95)
picture.save("colour-lossless.webp", lossless=True)
picture.save("colour.bmp")
picture.save("colour-misnamed.jpeg", format="PNG")
for extension in ["jpg", "png", "webp"]:
    exif = Image.Exif()
    exif[0x0112] = 6
    picture.rotate(90, expand=True).save(f"colour-turned.{extension}", exif=exif, quality=95)

grey.save("grey.jpg", quality=95)
grey.convert("LA").save("grey-alpha.png")
deep = b"".join(bytes([value, value]) for value in grey.tobytes())
Image.frombytes("I;16", grey.size, deep).save("grey-16-bit.png")

# A header that claims 30,000 x 30,000 pixels.
huge = bytearray(Path("colour-misnamed.jpeg").read_bytes())
huge[16:24] = struct.pack(">II", 30_000, 30_000)
huge[29:33] = struct.pack(">I", zlib.crc32(huge[12:29]))
Path("huge.png").write_bytes(huge)
