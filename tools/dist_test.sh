#!/usr/bin/env bash
source "$(dirname "$0")/_launch.sh"
require 3 "CONFIG CHECKPOINT GPUS" "$@"
on_torchrun "$3" test "$1" "$2" "${@:4}"
