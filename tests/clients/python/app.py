"""Burns CPU and holds memory under the Python SDK. Usage: app.py <server URL> <tenant>"""

import sys
import time

import pyroscope


def spin():
    # In CPU time, so that a busy machine gives as many samples.
    end = time.thread_time() + 1
    while time.thread_time() < end:
        sum(range(10_000))


def burn_in_checkout():
    spin()


def burn_untagged():
    spin()


def hoard_memory():
    return [bytes(4 << 20) for _ in range(8)]


pyroscope.configure(
    application_name="my.python.app",
    server_address=sys.argv[1],
    tenant_id=sys.argv[2],
    tags={"region": "eu-west"},
    mem_enabled=True,
    upload_interval=600,  # So that the one upload is that of shutdown.
)
hoard = hoard_memory()
with pyroscope.tag_wrapper({"endpoint": "checkout"}):
    burn_in_checkout()
burn_untagged()
pyroscope.shutdown()
