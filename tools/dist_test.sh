#!/usr/bin/env bash
# dist_test.sh CONFIG CHECKPOINT PROCESSES [flags of test.py]. See dist_train.sh for several machines.
set -euo pipefail
source "$(dirname "$0")/launch.sh"
torchrun_tool test.py "${3:?usage: $0 CONFIG CHECKPOINT PROCESSES [flags]}" "$1" "$2" "${@:4}"
