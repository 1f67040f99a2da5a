#!/usr/bin/env bash
source "$(dirname "$0")/_launch.sh"
require 2 "CONFIG GPUS" "$@"
on_torchrun "$2" train "$1" "${@:3}"
