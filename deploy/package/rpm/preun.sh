#!/bin/sh
# The argument is how many versions will remain.
if [ "$1" = 0 ] && [ -d /run/systemd/system ]; then
    systemctl disable --now kiln.service
fi
