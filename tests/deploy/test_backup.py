"""The procedure of docs/backup.md."""

import shutil
import subprocess

from harness.ledger import Ledger
from harness.minio import Minio
from harness.server import BINARY


def test_a_copy_of_a_running_kilns_directory_restores_into_an_object_store(
    kiln, start_kiln, program, tmp_path
):
    ledger, client = Ledger(), kiln.client()
    for _ in range(3):
        for _ in range(8):
            ledger.send(client)
        client.flush()
    backup = shutil.copytree(kiln.bucket, tmp_path / "backup")
    subprocess.run([BINARY, "blocks", "verify", f"-storage.filesystem.dir={backup}"], check=True)
    kiln.kill()

    with Minio(program("minio"), tmp_path / "minio") as minio:
        bucket = minio.create_bucket()
        for file in backup.rglob("*"):
            if file.is_file():
                key = f"/{bucket}/{file.relative_to(backup)}"
                minio.request("PUT", key, body=file.read_bytes()).ok()
        restored = start_kiln(*minio.flags(bucket))
        assert len(ledger.check(restored.client())) == 24
        restored.stop()
