# What Hydra's launchers and sweepers see of a sweep. Each job's own config is in its run folder.
job: null
hydra:
  output_subdir: null
  job:
    name: rlrun
    chdir: false
  sweep:
    subdir: .
defaults:
  - _self_
  - override hydra/job_logging: none
