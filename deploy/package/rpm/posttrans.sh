#!/bin/sh
if [ -d /run/systemd/system ]; then
    systemctl daemon-reload
    systemctl try-restart kiln.service
fi
