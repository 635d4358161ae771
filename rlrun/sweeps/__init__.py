"""Running a sweep's jobs: each is `rlrun resume` on its run folder, in a process of its own."""
