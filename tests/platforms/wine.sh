#!/usr/bin/env bash
# Runs a Windows program: wine.sh SYSTEM DRIVE PROGRAM ARGUMENT...
#
# SYSTEM is a Debian that has Wine, and DRIVE is the folder that the program sees as D:. It starts in
# D:\work, can reach no other file of this machine, and has only a loopback network of its own.
set -euo pipefail

if [ -z "${IS_ISOLATED:-}" ]; then
  exec env IS_ISOLATED=1 unshare --mount --net --pid --fork --kill-child "$0" "$@"
fi
system=$1 drive=$2
shift 2
mkdir -p "$system/drive" "$drive/work"
mount --bind "$drive" "$system/drive"
mount --rbind /dev "$system/dev"
mount -t proc proc "$system/proc"
mount -t sysfs -o ro sysfs "$system/sys" # where Wine counts the cores
# So that runs do not find each other's Wine server.
mount -t tmpfs tmpfs "$system/tmp"

# Without mscoree and mshtml, Wine downloads nothing. With its own ucrtbase, numpy aborts.
exec env -i HOME=/root PATH=/usr/sbin:/usr/bin LANG=C.UTF-8 TERM="${TERM:-dumb}" WINEDEBUG=-all \
  WINEDLLOVERRIDES='mscoree=;mshtml=;winedbg.exe=d;winemenubuilder.exe=d;winewayland.drv=d;ucrtbase=n,b' \
  HF_HOME='D:\hub' HF_HUB_OFFLINE=1 HF_HUB_DISABLE_TELEMETRY=1 LLAMARUNNER_CACHE='D:\cache' \
  PIP_DISABLE_PIP_VERSION_CHECK=1 PYTHONUTF8=1 \
  "$(command -v chroot)" "$system" bash -ec '
    ip link set lo up
    test -d ~/.wine || { wineboot --init && ln -s /drive ~/.wine/dosdevices/d: && wineserver --wait; }
    cd /drive/work
    wine "$@"
    exit' wine "$@"
