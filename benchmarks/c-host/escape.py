import json

import markupsafe


def call(data: bytes) -> bytes:
    return json.dumps({"html": markupsafe.escape(data.decode())}).encode()
