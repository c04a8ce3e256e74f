def call(data: bytes) -> bytes:
    return data
