#!/usr/bin/env bash
# Everything that needs a GPU, for a host that has torch and the scientific packages but no network.
#
#   measure_gpu.sh pack COCO_FOLDER   here: put the missing wheels and a shrunk COCO into gpu_bundle/
#   measure_gpu.sh tests              there: the CUDA tests
#   measure_gpu.sh benchmark          there: training and inference speed
#   measure_gpu.sh compiled           there: the training step with --compile, and the time until it starts
#   measure_gpu.sh train EPOCHS       there: ACW-HRNet-18 and Lite-HRNet-18 alike, side by side
#
# Results go to $OUT. Set HOST_PYTHON to the host's version if it is not 3.12.
set -euo pipefail
cd "$(dirname "$0")/.."
bundle=$PWD/gpu_bundle out=${OUT:-work_dirs/gpu}

if [[ ${1:?usage: $0 pack|tests|benchmark|compiled|train} == pack ]]; then
    fetch() { .venv/bin/python -m pip download --quiet --no-deps --only-binary :all: --dest "$bundle/wheels" "$@"; }
    fetch --python-version 3.11 xtcocotools # only its Python files are used
    fetch --python-version "${HOST_PYTHON:-3.12}" mmengine==0.10.7 mmcv-lite==2.1.0 mmpose==1.3.2 mmaction2==1.2.0 \
        mmdet==3.3.0 pycocotools shapely munkres json-tricks addict yapf platformdirs termcolor terminaltables \
        importlib-metadata zipp lazy-importer "setuptools<81" natsort tabulate annotated-types typing-inspection \
        lap oneeurofilter pillow-heif simplejpeg rapidfuzz beautifulsoup4 soupsieve \
        $(.venv/bin/python -m pip freeze | grep -i ^pydantic)
    exec .venv/bin/python tools/shrink_coco.py "${2:?the COCO folder}" "$bundle/coco"
fi

mkdir -p "$out"
packages=$(mktemp -d)
for wheel in "$bundle"/wheels/*.whl; do python3 -m zipfile -e "$wheel" "$packages"; done
# PyAV is too large to carry, and pose training reads no video: only these names are needed.
if ! python3 -c "import av" 2>/dev/null; then
    mkdir -p "$packages/av/video"
    echo "VideoFrame = type" >"$packages/av/__init__.py"
    echo "VideoReformatter = type" >"$packages/av/video/reformatter.py"
fi
export PYTHONPATH=$PWD:$packages
case $1 in
tests) python3 -m pytest tests/export/test_cuda.py -k "not custom" --durations 5 ;; # that one needs PyAV
benchmark)
    train=(benchmark train --task pose --data-root "$bundle/coco" --json)
    python3 -m mmgp "${train[@]}" --amp >"$out/train_amp.json"
    python3 -m mmgp benchmark pose --runtimes cuda pytorch-cuda --threads 1 --json >"$out/pose.json"
    # The whole loop, with the loader feeding the step.
    python3 -m mmgp train acw_hrnet18_coco_256x192 --data-root "$bundle/coco" --work-dir "$(mktemp -d)" \
        --epochs 3 --amp --no-validate | tee "$out/epochs.log"
    ;;
compiled) time python3 -m mmgp benchmark train --task pose --data-root "$bundle/coco" --json --amp --compile >"$out/train_compiled.json" ;;
train)
    for model in acw_hrnet18 litehrnet18; do
        python3 -m mmgp train "${model}_coco_256x192" --data-root "$bundle/coco" --work-dir "work_dirs/gpu_$model" \
            --epochs "${2:?the number of epochs}" --seed 0 --amp >"$out/$model.log" &
    done
    wait -n && wait -n
    python3 -m mmgp compare work_dirs/gpu_* --plot "$out/comparison.png" | tee "$out/comparison.txt"
    ;;
esac
