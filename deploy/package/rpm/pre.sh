#!/bin/sh
getent group kiln >/dev/null || groupadd --system kiln
getent passwd kiln >/dev/null ||
    useradd --system --gid kiln --home-dir /var/lib/kiln --shell /sbin/nologin kiln
