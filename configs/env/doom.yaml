# Your own ViZDoom scenario: env.config_path=FILE.cfg
_target_: doom
