# hydra/sweeper=optuna. rlrun sets the direction from score.goal, and n_jobs from jobs.
defaults:
  - optuna
n_trials: 20
max_failure_rate: 1.0
