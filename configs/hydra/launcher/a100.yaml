# A job per A100. Add your site's hydra.launcher.partition=, and if need be .account= and .gres=.
defaults:
  - submitit_slurm

gres: gpu:a100:1
cpus_per_task: 8
mem_gb: 64
timeout_min: 720
# A job that is pre-empted or runs out of time is queued again, and resumes in its folder.
max_num_timeout: 100
additional_parameters:
  requeue: true  # many sites allow it only to jobs that ask
