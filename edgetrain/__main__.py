from edgetrain.cli.main import main

main()
