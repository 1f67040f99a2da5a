#!/usr/bin/env bash
source "$(dirname "$0")/_launch.sh"
require 4 "PARTITION JOB_NAME CONFIG WORK_DIR" "$@"
on_slurm "$1" "$2" train "$3" --work-dir "$4" "${@:5}"
