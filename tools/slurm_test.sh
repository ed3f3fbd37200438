#!/usr/bin/env bash
# slurm_test.sh PARTITION JOB_NAME CONFIG CHECKPOINT [flags of test.py]. See slurm_train.sh for the settings.
set -euo pipefail
source "$(dirname "$0")/launch.sh"
slurm_tool test.py "$1" "$2" "$3" "${4:?usage: $0 PARTITION JOB_NAME CONFIG CHECKPOINT [flags]}" "${@:5}"
