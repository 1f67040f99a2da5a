# Shared by the dist_ and slurm_ scripts. PYTHON names the interpreter.
set -euo pipefail
TOOLS=$(dirname "${BASH_SOURCE[0]}")

# require COUNT "ARGUMENTS" "$@"
require() {
    if (($# - 2 < $1)); then
        echo "usage: $0 $2 [options]" >&2
        exit 2
    fi
}

# on_torchrun RANKS COMMAND ARGUMENTS...
on_torchrun() {
    exec "${PYTHON:-python}" -m torch.distributed.run \
        --nnodes="${NNODES:-1}" --node-rank="${NODE_RANK:-0}" --nproc-per-node="$1" \
        --master-addr="${MASTER_ADDR:-127.0.0.1}" --master-port="${PORT:-29500}" \
        "$TOOLS/$2.py" "${@:3}" --launcher pytorch
}

# on_slurm PARTITION JOB_NAME COMMAND ARGUMENTS...
on_slurm() {
    local ranks=${GPUS:-8}
    local per_node=${GPUS_PER_NODE:-$((ranks < 8 ? ranks : 8))}
    # SRUN_ARGS is split into words on purpose. It comes last, so that it overrides the rest.
    MASTER_PORT=${PORT:-${MASTER_PORT:-29500}} exec srun --partition="$1" --job-name="$2" \
        --gres="gpu:$per_node" --ntasks="$ranks" --ntasks-per-node="$per_node" \
        --cpus-per-task="${CPUS_PER_TASK:-5}" --kill-on-bad-exit=1 ${SRUN_ARGS:-} \
        "${PYTHON:-python}" -u "$TOOLS/$3.py" "${@:4}" --launcher slurm
}
