#!/usr/bin/env bash
# From the root of a clone, with the environment active: sbatch --partition=NAME benchmarks/a100.slurm
#SBATCH --job-name=polyjax-benchmarks
#SBATCH --gres=gpu:a100:1
#SBATCH --cpus-per-task=16
#SBATCH --mem=96G
#SBATCH --time=03:00:00
set -euo pipefail

export JAX_PLATFORMS=cuda,cpu  # without a usable card, fail and do not time the CPU
python -m pytest -m gpu
python -m benchmarks run
