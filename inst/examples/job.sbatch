#!/bin/bash
# Submit with: sbatch job.sbatch script.R
#SBATCH --job-name=tutti
#SBATCH --nodes=1
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=1
#SBATCH --time=01:00:00

# Load R, and the MPI that tutti was built with. For example:
# module load R openmpi

# One BLAS thread for each CPU of a rank.
export OMP_NUM_THREADS=${SLURM_CPUS_PER_TASK:-1}
# End the job if a call waits this many seconds for a rank.
export TUTTI_TIMEOUT=1800

# For MPICH and its relatives, use --mpi=pmi2.
srun --mpi=pmix --kill-on-bad-exit --cpus-per-task="$OMP_NUM_THREADS" Rscript "$@"
