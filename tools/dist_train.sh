#!/usr/bin/env bash
# dist_train.sh CONFIG PROCESSES [flags of train.py]. For several machines, set NNODES, NODE_RANK, MASTER_ADDR and PORT.
set -euo pipefail
source "$(dirname "$0")/launch.sh"
torchrun_tool train.py "${2:?usage: $0 CONFIG PROCESSES [flags]}" "$1" "${@:3}"
