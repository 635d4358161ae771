from rlrun.cli.main import main

main()
