"""Ways to damage a model file."""

import json
import zlib

ODD_VALUES = [None, True, -1, 0, 1, 3, 2**31, 10**30, 0.5, float("nan"), "", "x", [], [1], {}]


def damage_bytes(content, rng):
    content, at = bytearray(content), rng.randrange(len(content))
    match rng.randrange(4):
        case 0:
            del content[at:]
        case 1:
            content[at : at + 4] = rng.choice(
                [b"\xff\xff\xff\x7f", b"\0\0\0\x80", b"9999", b"\0" * 4]
            )
        case 2:
            content[at : at + rng.randrange(3)] = rng.choice(
                [b"", b"-", b"99999999999", b"\n", b" nan "]
            )
        case 3:
            for _ in range(rng.randint(1, 8)):
                content[rng.randrange(len(content))] ^= 1 << rng.randrange(8)
    return bytes(content)


def damage_json(content, rng):
    """Change one value and keep the file well formed, which reaches far more of the reader."""
    length = int.from_bytes(content[:8], "little")
    header = json.loads(content[8 : 8 + length])
    metadata = header["__metadata__"]
    metadata["manyclass"] = json.loads(metadata["manyclass"])
    places = list(slots(header))
    (parent, key), (other, other_key) = rng.choice(places), rng.choice(places)
    parent[key] = json.loads(json.dumps(rng.choice([*ODD_VALUES, *[other[other_key]] * 5])))
    header["__metadata__"] = metadata
    return packed(header, content[8 + length :])


def slots(node):
    if isinstance(node, dict | list):
        for key in node if isinstance(node, dict) else range(len(node)):
            yield node, key
            yield from slots(node[key])


def damage_tensors(content, rng):
    """Change a few values in format 2, and repair the checksums."""
    length = int.from_bytes(content[:8], "little")
    header, data = json.loads(content[8 : 8 + length]), bytearray(content[8 + length :])
    description = json.loads(header["__metadata__"]["manyclass"])
    name = rng.choice(list(description["tensors"]))
    start, end = header[name]["data_offsets"]
    for _ in range(rng.randint(1, 4) * (end - start >= 4)):
        at = start + rng.randrange((end - start) // 4) * 4
        odd = [
            0,
            1,
            2**32 - 1,
            2**31 - 1,
            2**31,
            0x7F800000,
            0xFF800000,
            0x7F7FFFFF,
            rng.getrandbits(32),
        ]
        data[at : at + 4] = rng.choice(odd).to_bytes(4, "little")
    description["tensors"][name]["crc32"] = zlib.crc32(data[start:end])
    header["__metadata__"]["manyclass"] = description
    return packed(header, data)


def packed(header, data):
    metadata = header["__metadata__"]
    metadata["manyclass"] = json.dumps(metadata["manyclass"])
    if "manyclass.crc32" in metadata:
        metadata["manyclass.crc32"] = str(zlib.crc32(metadata["manyclass"].encode()))
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    return len(text).to_bytes(8, "little") + text + data
