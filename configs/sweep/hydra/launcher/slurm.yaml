# hydra/launcher=slurm: one Slurm job for each run, requeued whenever it is pre-empted or out of time.
defaults:
  - submitit_slurm
timeout_min: 240
max_num_timeout: 100
signal_delay_s: 120
cpus_per_task: 4
mem_gb: 8
