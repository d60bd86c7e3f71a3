#!/bin/bash
#SBATCH --nodes=8 --exclusive --time=08:00:00
export CLADIST_STORE=postgresql://cladist@db/cladist
address=$(hostname):6379
ray start --head --port=6379 --num-cpus=0
srun --nodes=7 --ntasks=7 --exclude="$SLURMD_NODENAME" ray start --address="$address" --block &
ae run my-task --name night --ray "$address" --workers $((7 * SLURM_CPUS_ON_NODE)) --max-duration 7h45m
# The next job goes on with: ae experiment resume night --ray "$address" --max-duration 15h30m
