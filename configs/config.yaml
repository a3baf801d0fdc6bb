defaults:
  - _self_
  - experiment: ???
  # polyjax prints its own progress, and writes into a folder only once it knows that it may.
  - override hydra/job_logging: none
  - override hydra/hydra_logging: none

output: null # the result folder; without it, outputs/DATE/TIME
overwrite: false # replace the results that are there
seed: 0 # of all randomness

hydra:
  output_subdir: null
  job:
    name: polyjax
    chdir: false
  run:
    # Given an output, polyjax makes the folder itself, once the input is checked.
    dir: ${given_or_new:${output},.,outputs/${now:%Y-%m-%d}/${now:%H-%M-%S}}
  sweep:
    dir: ${given_or_new:${output},${output},multirun/${now:%Y-%m-%d}/${now:%H-%M-%S}}
  callbacks:
    around_sweep:
      _target_: polyjax.run.AroundSweep
