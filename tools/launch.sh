# What the dist_ and slurm_ scripts share.
tools=$(dirname "${BASH_SOURCE[0]}")
if [[ -z ${PYTHON:-} && -z ${VIRTUAL_ENV:-} && -x $tools/../.venv/bin/python ]]; then
    PYTHON=$tools/../.venv/bin/python
fi

torchrun_tool() {
    exec "${PYTHON:-python}" -m torch.distributed.run --nproc-per-node "$2" \
        --nnodes "${NNODES:-1}" --node-rank "${NODE_RANK:-0}" \
        --master-addr "${MASTER_ADDR:-127.0.0.1}" --master-port "${PORT:-29500}" \
        "$tools/$1" "${@:3}" --launcher pytorch
}

slurm_tool() {
    local gpus=${GPUS:-8}
    local each=${GPUS_PER_NODE:-$((gpus < 8 ? gpus : 8))}
    # SRUN_ARGS is unquoted on purpose: it holds several arguments.
    exec srun --partition "$2" --job-name "$3" --ntasks "$gpus" --ntasks-per-node "$each" --gres "gpu:$each" \
        --cpus-per-task "${CPUS_PER_TASK:-8}" --kill-on-bad-exit=1 ${SRUN_ARGS:-} \
        "${PYTHON:-python}" -u "$tools/$1" "${@:4}" --launcher slurm
}
