"""Small GGUF files, as the gguf package writes them."""

import gguf


def write(path, tensors, architecture="llama", kind="F32", **settings):
    writer, kind = gguf.GGUFWriter(path, architecture), gguf.GGMLQuantizationType[kind]
    for name, value in settings.items():
        getattr(writer, f"add_{name}")(value)
    for name, value in tensors.items():
        own = kind if value.ndim == 2 else gguf.GGMLQuantizationType.F32
        writer.add_tensor(name, gguf.quantize(value, own), raw_dtype=own)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path
