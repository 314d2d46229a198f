"""An S3 server on loopback, with made-up keys. The settings keep every other address and any real key out of reach."""

import os
import re
from contextlib import contextmanager
from unittest.mock import patch

import pytest


@contextmanager
def store_on_loopback():
    """Yields the settings, which are in force meanwhile, and a function that uploads a folder as a bucket."""
    settings = {
        "AWS_ACCESS_KEY_ID": "made-up",
        "AWS_SECRET_ACCESS_KEY": "made-up",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": "127.0.0.1",
    }
    others = {name: value for name, value in os.environ.items() if not re.match(r"(?i)AWS_|\w+_proxy$", name)}
    with patch.dict(os.environ, others | settings, clear=True):
        server = pytest.importorskip("moto.server").ThreadedMotoServer("127.0.0.1", 0, verbose=False)
        server.start()
        endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
        settings["AWS_ENDPOINT_URL"] = os.environ["AWS_ENDPOINT_URL"] = endpoint

        def upload(folder, bucket):
            from pyarrow.fs import S3FileSystem

            store = S3FileSystem(endpoint_override=endpoint, region="us-east-1", allow_bucket_creation=True)
            store.create_dir(bucket)
            for file in filter(os.path.isfile, folder.rglob("*")):
                with store.open_output_stream(f"{bucket}/{file.relative_to(folder).as_posix()}", None) as stream:
                    stream.write(file.read_bytes())

        try:
            yield settings, upload
        finally:
            server.stop()
