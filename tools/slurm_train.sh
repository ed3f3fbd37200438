#!/usr/bin/env bash
# slurm_train.sh PARTITION JOB_NAME CONFIG [flags of train.py]. Set GPUS, GPUS_PER_NODE, CPUS_PER_TASK and SRUN_ARGS.
set -euo pipefail
source "$(dirname "$0")/launch.sh"
slurm_tool train.py "$1" "$2" "${3:?usage: $0 PARTITION JOB_NAME CONFIG [flags]}" "${@:4}"
