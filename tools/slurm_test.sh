#!/usr/bin/env bash
source "$(dirname "$0")/_launch.sh"
require 4 "PARTITION JOB_NAME CONFIG CHECKPOINT" "$@"
on_slurm "$1" "$2" test "${@:3}"
